package resilyaml

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/resil"
)

// builder reads a draft's text into checked values.
type builder struct {
	*problems
	cfg       *settings.Config
	overrides int // counts what maxOverrides bounds
}

// expand leaves each value with one text, in which the placeholders are filled in.
func (d *draft) expand(p *placeholders) {
	expand := func(values ...*draftValue) {
		for _, v := range values {
			if v != nil && !d.stopped {
				text, err := p.expand(strings.Join(v.texts, ","))
				if errors.Is(err, errTooLarge) || errors.Is(err, errTooManyValues) {
					d.stop(v.at, err)
				}
				if len(v.texts) != 1 {
					v.texts = make([]string, 1)
				}
				v.texts[0], v.indexes, v.err = text, nil, cmp.Or(v.err, err)
			}
		}
	}
	var expandEntries func(entries map[string]*draftEntry)
	expandEntries = func(entries map[string]*draftEntry) {
		for _, entry := range entries {
			for _, v := range entry.values {
				expand(v)
			}
			expandEntries(entry.keys)
			expandEntries(entry.scopes)
		}
	}
	expand(d.health[:]...)
	for _, s := range d.sections {
		expand(append(slices.Collect(maps.Values(s.tags)), s.order, s.enabled)...)
		expandEntries(s.templates)
		expandEntries(s.instances)
	}
}

// build uses up a draft that has been expanded.
func (d *draft) build() (*resil.Config, error) {
	b := builder{problems: d.problems, cfg: &settings.Config{}}
	for _, p := range settings.Sections() {
		from, section := &d.sections[p], b.cfg.Section(p)
		section.Templates, section.Instances = b.entries(p, from.templates), b.entries(p, from.instances)
		section.Tags = b.tags(from.tags)
		if value, ok := b.value(p.AspectOrderSetting(), from.order); ok {
			section.AspectOrder = &value.Int
		}
		if value, ok := b.value(p.Lookup(settings.EnabledKey), from.enabled); ok {
			section.Enabled = &value
		}
		b.checkEntries(p, from)
	}
	for _, p := range settings.Policies() {
		b.checkOrder(p, d.sections[p].order)
	}
	b.readHealthSwitches(d)
	if err := b.err(); err != nil {
		return nil, err
	}
	b.cfg.SetClasses(classes())
	return (*resil.Config)(b.cfg), nil
}

func (b *builder) entries(p settings.Policy, drafts map[string]*draftEntry) map[string]*settings.Entry {
	entries := make(map[string]*settings.Entry, len(drafts))
	for _, name := range slices.Sorted(maps.Keys(drafts)) {
		from := drafts[name]
		values := make(settings.Values, len(from.values))
		for _, key := range slices.Sorted(maps.Keys(from.values)) {
			if s := p.Lookup(key); s != nil {
				if value, ok := b.value(s, from.values[key]); ok {
					values[key] = value
				}
			}
		}
		// An older key gives way to a current one beside it, but not to one from an earlier source.
		for _, older := range p.OlderKeys() {
			if text := from.values[older.Key]; text != nil {
				if value, ok := b.value(older.Setting(p), text); ok {
					maps.DeleteFunc(values, func(key string, _ settings.Value) bool {
						replaced := slices.Contains(older.Sets, key) || older.Implies[key] != ""
						return replaced && from.values[key] != nil && from.values[key].layer < text.layer
					})
					older.Apply(p, value, values)
				}
			}
		}
		entries[name] = &settings.Entry{Values: values, Origin: from.at.String(), AnySpelling: from.anySpelling}
		from.base, from.values = from.values["baseConfig"], nil // Only that is still needed, and the rest is large.
		if from.keys != nil || from.scopes != nil {
			entries[name].Keys, entries[name].Scopes = b.entries(p, from.keys), b.entries(p, from.scopes)
		}
	}
	return entries
}

func (b *builder) tags(drafts map[string]*draftValue) map[string]string {
	tags := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(drafts)) {
		if value, ok := b.value(&settings.Setting{Key: name, Type: settings.Text}, drafts[name]); ok {
			tags[name] = value.Text
		}
	}
	return tags
}

// value reads one key's text, which may be nil. An empty text counts as not written, except
// that an empty list of errors replaces the inherited one.
func (b *builder) value(s *settings.Setting, from *draftValue) (settings.Value, bool) {
	if from == nil {
		return settings.Value{}, false
	}
	text := from.texts[0]
	if from.err != nil {
		b.addf(from.at, "%s: %w", s.Key, from.err)
		return settings.Value{}, false
	}
	if strings.TrimSpace(text) == "" && s.Type != settings.Errors {
		return settings.Value{}, false
	}
	value, err := s.Parse(text)
	if err != nil && strings.Trim(text, `"'`) != text {
		b.addf(from.at, "%w; remove the quotes, which are part of the value here", err)
	} else if err != nil {
		b.addf(from.at, "%w", err)
	}
	value.Origin = from.at.String()
	return value, err == nil
}

// checkEntries reports missing bases, cycles, and the conflicts that no annotation could put right.
func (b *builder) checkEntries(p settings.Policy, from *draftSection) {
	section := b.cfg.Section(p)
	// Missing bases go first and are taken out, so that each is looked for once however many inherit it.
	for _, missingOnly := range []bool{true, false} {
		b.checkBases(section, section.Templates, from.templates, missingOnly)
		b.checkBases(section, section.Instances, from.instances, missingOnly)
		for _, name := range slices.Sorted(maps.Keys(section.Instances)) {
			b.checkBases(section, section.Instances[name].Keys, from.instances[name].keys, missingOnly)
			b.checkBases(section, section.Instances[name].Scopes, from.instances[name].scopes, missingOnly)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(section.Instances)) {
		if values, err := b.cfg.Resolve(p, name, nil); err == nil {
			conflicts := settings.CheckFile(p, values)
			for _, conflict := range conflicts {
				b.add(from.instances[name].at, conflict)
			}
			if len(conflicts) == 0 {
				b.checkOverrides(p, name, values, from.instances[name].at)
			}
		}
	}
}

func (b *builder) checkBases(section *settings.Section, entries map[string]*settings.Entry, drafts map[string]*draftEntry, missingOnly bool) {
	reported := map[string]bool{} // by origin, which entries that merge one anchor share
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		base, ok := entries[name].Values["baseConfig"]
		missing := base.Text != settings.DefaultTemplate && section.Templates[base.Text] == nil
		if !ok || missing != missingOnly {
			continue
		}
		if missing {
			delete(entries[name].Values, "baseConfig")
		}
		if reported[base.Origin] || b.full() {
			continue
		}
		if _, err := section.Chain(base); err != nil {
			reported[base.Origin] = true
			b.add(drafts[name].base.at, err)
		}
	}
}

// checkOrder refuses an order value that another policy has too, since nothing then says which is outside.
func (b *builder) checkOrder(p settings.Policy, from *draftValue) {
	given := b.cfg.Section(p).AspectOrder
	if given == nil {
		return
	}
	for _, other := range settings.Policies() {
		reported := other > p && b.cfg.Section(other).AspectOrder != nil
		if other != p && other.AspectOrderKey() != "" && !reported && b.cfg.AspectOrder(other) == *given {
			b.addf(from.at, "%s: %d is also the order of %s; give the outer one a smaller number", p.AspectOrderKey(), *given, other.Section())
		}
	}
}
