package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/resilgen/resilgen/internal/settings"
)

const (
	// lineWidth is where lists are wrapped.
	lineWidth = 100
	// widestPair is the longest key=value that moves the column of origins.
	widestPair = 50
)

// page is text that is written a line at a time.
type page struct{ strings.Builder }

func (p *page) line(depth int, format string, args ...any) {
	p.WriteString(strings.Repeat("  ", depth))
	fmt.Fprintf(p, format, args...)
	p.WriteByte('\n')
}

// wrap writes first and then the words, starting each further line with next.
func (p *page) wrap(depth int, first, next string, words []string) {
	text := first
	for i, word := range words {
		if i > 0 && 2*depth+len(text)+1+len(word) > lineWidth {
			p.line(depth, "%s", text)
			text = next
		}
		text += " " + word
	}
	p.line(depth, "%s", text)
}

// String returns the explanation for people to read.
func (e *Explanation) String() string {
	var p page
	for i, m := range e.Methods {
		if i > 0 {
			p.line(0, "")
		}
		p.line(0, "%s", strings.TrimSpace(m.Name+"  "+m.Position))
		p.call(1, &m.Call)
	}
	return p.String()
}

func (p *page) call(depth int, c *Call) {
	if len(c.Policies) == 0 && c.Fallback == nil {
		p.line(depth, "unguarded")
		return
	}
	p.line(depth, "chain: %s", c.Chain)
	for _, omitted := range c.Omitted {
		p.line(depth, "%s", omitted)
	}
	if c.Order != "" {
		p.line(depth, "ordered by: %s", c.Order)
	}
	if c.Ignores != nil {
		p.line(depth, "errors that are answers: %s", strings.Join(c.Ignores, ", "))
	}
	if c.Live {
		p.line(depth, "live result: the time spent reading it is not bounded")
	}
	if c.Stream {
		p.line(depth, "stream method: io.EOF is an answer, and a call that has moved data is not repeated")
	}
	if c.Batch {
		p.line(depth, "batch: not repeated once it has begun; say replay=safe if a failed call keeps what was queued")
	}
	if c.FallbackOn != nil {
		p.line(depth, "fallback only on: %s", strings.Join(c.FallbackOn, ", "))
	}
	for _, policy := range c.Policies {
		p.policy(depth, policy)
	}
	p.line(depth, "worst case: %s", c.Own)
	if sdk := c.SDK; sdk != nil {
		p.line(depth+1, "that counts %d attempts by %s in each of ours; %s turns its retries off", sdk.Attempts, sdk.Name, sdk.TurnOff)
	}
	if c.Usual != nil {
		p.line(depth+1, "for a key and a scope without values of their own: %s", c.Usual)
	}
	for _, warning := range c.Warnings {
		p.line(depth, "warning: %s", warning)
	}
	switch f := c.Fallback; {
	case f == nil:
		return
	case f.Function && len(f.Policies) == 0 && f.Fallback == nil:
		p.line(depth, "fallback: the function %s", f.Name)
	default:
		p.line(depth, "fallback: %s", f.Name)
		p.call(depth+1, &f.Call)
	}
	p.line(depth, "worst case with the fallback: %s", c.Total)
}

func (p *page) policy(depth int, policy Policy) {
	switch {
	case policy.kind == settings.Balancer:
		p.line(depth, "%s %q, in the Balanced wrapper only", policy.Section, policy.Instance)
	case policy.Off:
		p.line(depth, "%s %q, switched off", policy.Section, policy.Instance)
	case policy.Users > 1:
		p.line(depth, "%s %q, shared by %d methods", policy.Section, policy.Instance, policy.Users)
	default:
		p.line(depth, "%s %q", policy.Section, policy.Instance)
	}
	p.values(depth+1, policy.Values)
	if policy.ForTypesIn != nil {
		known := "a type of " + strings.Join(policy.ForTypesIn, " or ")
		if policy.ForClients {
			known = "a known client or " + known
		}
		p.line(depth+1, "onlyIf=refused unless it wraps %s", known)
	}
	for _, o := range policy.Overrides {
		p.line(depth+1, "for %s:", o.title)
		p.values(depth+2, o.Values)
	}
}

func (p *page) values(depth int, values []Value) {
	// Values that nobody wrote have no origin, and share a line for each source.
	unwritten := []string{settings.Protect, builtIn}
	lists, width := map[string][]string{}, 0
	for _, v := range values {
		if slices.Contains(unwritten, v.Source) {
			lists[v.Source] = append(lists[v.Source], v.pair())
		} else if own := utf8.RuneCountInString(v.pair()); own <= widestPair {
			width = max(width, own)
		}
	}
	for _, v := range values {
		if lists[v.Source] == nil {
			from := strings.TrimSpace(v.Source + " " + v.Origin)
			if v.Lacks != "" {
				from += "; no effect without " + v.Lacks
			}
			p.line(depth, "%-*s  %s", width, v.pair(), from)
		}
	}
	for _, source := range unwritten {
		if lists[source] != nil {
			p.wrap(depth, source+":", " ", lists[source])
		}
	}
}

func (v Value) pair() string { return v.Key + "=" + cmp.Or(v.Value, "(none)") }

func (w WorstCase) String() string {
	latency := w.Latency.String()
	if w.Cause != "" {
		latency += " (" + w.Cause + ")"
	} else if w.Stretched > w.Latency {
		latency += fmt.Sprintf(" (%s if errors ask for longer waits)", w.Stretched)
	}
	if w.Calls == 1 {
		return latency + ", 1 backend call"
	}
	return fmt.Sprintf("%s, %d backend calls", latency, w.Calls)
}
