package resilyaml

import "github.com/resilgen/resilgen/internal/settings"

// healthSwitches are the two properties outside our roots by which Spring takes a whole kind of
// policy out of the health report.
var healthSwitches = [...]struct {
	policy settings.Policy
	key    string
}{
	{settings.CircuitBreaker, "management.health.circuitbreakers.enabled"},
	{settings.RateLimiter, "management.health.ratelimiters.enabled"},
}

func (d *draft) findHealthSwitches(p *placeholders) {
	for i, s := range healthSwitches {
		if found := p.lookup(s.key); found != nil {
			err := p.fill(found.value)
			d.health[i] = &draftValue{at: found.position(), texts: []string{found.text()}, err: err}
		}
	}
}

func (b *builder) readHealthSwitches(d *draft) {
	for i, s := range healthSwitches {
		if enabled, ok := b.value(&settings.Setting{Key: s.key, Type: settings.Bool}, d.health[i]); ok {
			b.cfg.Section(s.policy).NoHealth = enabled.Int == 0
		}
	}
}
