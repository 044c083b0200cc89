package resilredis

import (
	"fmt"
	"slices"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

// A record is the last shared move of a breaker. Its zero value is none.
type record struct {
	state breaker.State
	// at is when the move was made, and hand when a person last made one, or 0.
	at, hand micros
	// until is the end of an opening.
	until micros
}

func (r record) String() string { return fmt.Sprintf("%s %d %d %d", r.state, r.at, r.hand, r.until) }

// parseRecord ignores anything after the four words that it knows.
func parseRecord(text string) (record, error) {
	// Beyond this, in the year 2255, Lua's numbers are not exact.
	const latest = 1 << 53
	var r record
	var name string
	_, err := fmt.Sscanf(text, "%s %d %d %d", &name, &r.at, &r.hand, &r.until)
	state := slices.Index(settings.States, name)
	if err != nil || state < 0 || min(r.at, r.hand, r.until) < 0 || max(r.at, r.hand, r.until) > latest {
		return record{}, fmt.Errorf("%.80q is not a breaker's record", text)
	}
	r.state = breaker.State(state)
	return r, nil
}

// forced reports whether only a person can end the state.
func (r record) forced() bool { return r.state >= breaker.Disabled }

// after reports whether r is news to someone who knows old.
func (r record) after(old record) bool { return r.at > old.at || r.hand > old.hand }
