package simulate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/cmd/resilgen/internal/explain"
	"github.com/resilgen/resilgen/internal/settings"
)

// leftOut says what a simulation of the method, and of the scenarios' services, does not show.
func leftOut(m *Method, scenarios []*Scenario) []string {
	methods, all := []*Method{m}, []string{}
	for _, s := range scenarios {
		for _, service := range s.Services {
			methods = append(methods, service.Method)
		}
	}
	for _, m := range methods {
		notes := slices.Clone(m.unseen)
		for i := range m.policies {
			notes = append(notes, m.policies[i].leftOut()...)
		}
		for _, note := range notes {
			if note = m.Name + ": " + note; !slices.Contains(all, note) {
				all = append(all, note)
			}
		}
	}
	return all
}

func unseen(m *explain.Method, config *settings.Config) (notes []string) {
	if m.Fallback != nil {
		notes = append(notes, "the fallback; a call that needs it counts as failed")
	}
	if len(m.Ignores) > 0 {
		notes = append(notes, "//resil:ignore; no failure is one of "+strings.Join(m.Ignores, ", "))
	}
	if m.Live {
		notes = append(notes, "reading the result; a call ends when it returns")
	}
	if m.Batch {
		notes = append(notes, "that it sends a batch; here it may be repeated, as under replay=safe")
	}
	if m.SDK != nil {
		notes = append(notes, fmt.Sprintf("the retries of %s, which make up to %d attempts of each one here", m.SDK.Name, m.SDK.Attempts))
	}
	if faults, _ := config.Resolve(settings.Faults, m.Name, nil); faults.Enabled() && settings.FaultRate(faults) > 0 {
		notes = append(notes, "the configuration's faults; only the scenario has any")
	}
	return notes
}

func (p *policy) leftOut() (notes []string) {
	switch {
	case !p.values.Enabled():
		return []string{fmt.Sprintf("the %s, which the configuration switches off", p.kind)}
	case p.kind == settings.Cache:
		return []string{"the cache; every call is a miss"}
	case p.kind == settings.Balancer:
		return []string{"the balancer; there is one backend"}
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	for _, s := range p.kind.Settings() {
		_, guessed := p.code(s)
		note(guessed && selects(s), "the Go code in the %s's %s; it is taken to match every failure and timeout", p.kind, s.Key)
		note(guessed && !selects(s), "the Go code in the %s's %s; it is taken to do nothing", p.kind, s.Key)
	}
	note(p.weighsByFunction(), "the function in the rate limiter's permits; each call takes one")
	note(p.values.Text("replay") == "untouched", "the %s's replay=untouched; every call may be repeated", p.kind)
	note(p.values.Text(settings.OnlyIfKey) != "", "failures to connect; every failure has reached the backend, so the retry repeats none")
	note(p.values.Text("store") == "redis", "Redis; each replica has the whole %s to itself", p.kind)
	note(p.values.Text("key") != "", "the %s's keys; all calls have the same one", p.kind)
	note(p.overridden, "the %s's other values for single keys and scopes", p.kind)
	note(p.users > 1, "the calls of other methods that share the %s %q", p.kind, p.instance)
	if p.kind == settings.ThreadPool {
		core, most := settings.PoolSizes(p.values)
		note(p.values.Int("coreThreadPoolSize") == 0 || p.values.Int("maxThreadPoolSize") == 0,
			"the CPUs that size the thread pool in production; here it has %d to %d workers", core, most)
	}
	return notes
}
