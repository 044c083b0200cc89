package resilredis

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/clock"
)

var (
	//go:embed breaker.lua
	breakerSource string
	breakerScript = redis.NewScript(breakerSource)
)

const (
	// pollEvery bounds the delay after a lost message, and keeps the keys from expiring.
	pollEvery = 2 * time.Second
	// rereadEvery is how often a group reads all its records, and so forgets those that have lapsed.
	rereadEvery = 5 * time.Minute
)

// A group is a replica's copy of the records of one breaker and all its keys. A breaker for a new
// key finds its state here, without a round trip. One goroutine keeps the copy in step with Redis.
type group struct {
	*breakers
	keys   []string
	joined time.Duration
	wake   bell
	stop   context.CancelFunc

	// For the goroutine alone.
	synced         bool // Redis has been reached once, so offset is good
	born, revision int64
	stamped        micros // the time of this replica's last record
	readAll        time.Duration

	mu      sync.Mutex
	offset  micros // the server's clock less the store's
	records map[string]record
	members map[string][]*sharedBreaker // by field; several only if registries share a store
	telling map[*sharedBreaker]struct{} // those with unsent moves
	// failed says that the last exchange did, so Redis may have lost what the copy holds.
	failed bool
}

func newGroup(bs *breakers, key string, stop context.CancelFunc) *group {
	return &group{
		breakers: bs, keys: []string{key, key + ":log"}, joined: bs.clock.Now(), wake: newBell(), stop: stop,
		records: map[string]record{}, members: map[string][]*sharedBreaker{}, telling: map[*sharedBreaker]struct{}{},
	}
}

// serverTime estimates the server's clock. g.mu is held.
func (g *group) serverTime() micros { return toMicros(g.clock.Now()) + g.offset }

func (g *group) run(ctx context.Context) {
	for {
		err := g.exchange(ctx)
		if ctx.Err() != nil {
			break
		}
		health := cmp.Or(err, g.deafness())
		for _, b := range g.membersOf(baseField) {
			b.watcher.update(health)
		}
		if err != nil {
			_ = clock.Sleep(ctx, retryEvery) // The next exchange sees a context that has ended.
		} else if !g.hasUnsent() && !g.wake.wait(ctx, pollEvery) {
			break
		}
	}
	// A program may force a breaker and exit.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.patience())
	defer cancel()
	for g.hasUnsent() {
		if g.exchange(last) != nil {
			return
		}
	}
}

func (g *group) hasUnsent() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.telling) > 0
}

func (g *group) membersOf(field string) []*sharedBreaker {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.members[field])
}

// An offer is a move on its way to Redis.
type offer struct {
	from   *sharedBreaker
	move   *move
	record record
}

// exchange sends one unsent move of each breaker, reads what is new, and has the breakers adopt it.
func (g *group) exchange(ctx context.Context) error {
	offers, args := g.prepare()
	sent := g.clock.Now()
	words, err := g.eval(ctx, g.patience(), breakerScript, run{g.keys, args})[0].StringSlice()
	var news update
	if err == nil {
		news, err = parseUpdate(words)
	}
	g.mu.Lock()
	g.failed = err != nil
	var concerned []*sharedBreaker
	if err == nil {
		g.offset = news.now - toMicros(sent+g.clock.Now())/2
		concerned = g.absorb(offers, news)
	}
	g.mu.Unlock()
	if errors.Is(err, errDataLost) {
		return g.exchange(ctx) // This one restores, and cannot get that answer.
	}
	for _, b := range concerned {
		b.changed()
	}
	return err
}

// prepare returns the moves to send and the script's arguments.
func (g *group) prepare() ([]offer, []any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	args := []any{g.conn.keys.channel(), g.born, g.revision}
	if g.failed {
		args = []any{g.conn.keys.channel(), -1, 0}
		for _, field := range slices.Sorted(maps.Keys(g.records)) { // allField comes first.
			args = append(args, field, g.records[field].String(), int64(math.MaxInt64))
		}
	} else if g.clock.Now()-g.readAll > rereadEvery {
		args[2] = 0
	}
	if !g.synced {
		return nil, args
	}
	var offers []offer
	for b := range g.telling {
		offers = append(offers, offer{from: b, move: b.unsent[0]})
	}
	slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.move.made, b.move.made) })
	stamp := g.stamped
	for i := range offers {
		b, m := offers[i].from, offers[i].move
		// A move is dated by when it was made, however long it waited, and after all that it followed.
		made := toMicros(m.made) + g.offset
		stamp = max(made, stamp+1, b.known.at+1, b.known.hand+1)
		r, field := record{state: m.To, at: stamp, hand: b.known.hand}, b.field
		if m.To == breaker.Open {
			r.until = made + toMicros(m.Wait)
		}
		if m.ByHand {
			if r.hand = stamp; field == baseField {
				field = allField
			}
		}
		offers[i].record = r
		args = append(args, field, r.String(), int64(b.known.at))
	}
	return offers, args
}

// absorb takes in an update, and returns the breakers that may have news. g.mu is held.
func (g *group) absorb(offers []offer, news update) (concerned []*sharedBreaker) {
	g.synced, g.born, g.revision = true, news.born, news.revision
	if news.whole && len(g.records)+len(news.records) > 0 {
		g.records, g.readAll = news.records, g.clock.Now()
		for _, members := range g.members {
			concerned = append(concerned, members...)
		}
	} else {
		for field, r := range news.records {
			g.records[field] = r
			concerned = append(concerned, g.members[field]...)
		}
	}
	for _, o := range offers {
		b := o.from
		g.stamped = o.record.at
		for _, field := range []string{allField, b.field} {
			if r := g.records[field]; r.at == o.record.at && r.state == o.record.state {
				b.known = r // Its own move is no news.
			}
		}
		if b.unsent = slices.DeleteFunc(b.unsent, func(m *move) bool { return m == o.move }); len(b.unsent) == 0 {
			delete(g.telling, b)
		}
		concerned = append(concerned, b)
	}
	return concerned
}

// An update is the reply of the breaker's script.
type update struct {
	now            micros
	born, revision int64
	whole          bool
	records        map[string]record
}

func parseUpdate(words []string) (update, error) {
	const head = 4
	if len(words) < head || len(words)%2 != 0 {
		return update{}, fmt.Errorf("the breaker's script gave %d words", len(words))
	}
	if words[3] == "lost" {
		return update{}, errDataLost
	}
	var numbers [3]int64
	for i := range numbers {
		var err error
		if numbers[i], err = strconv.ParseInt(words[i], 10, 64); err != nil {
			return update{}, err
		}
	}
	u := update{micros(numbers[0]), numbers[1], numbers[2], words[3] == "all", map[string]record{}}
	for pair := range slices.Chunk(words[head:], 2) {
		if pair[1] == "" {
			continue
		}
		r, err := parseRecord(pair[1])
		if err != nil {
			return update{}, err
		}
		u.records[pair[0]] = r
	}
	return u, nil
}
