package resilyaml

import (
	"regexp"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/suggest"
)

// checkOthers reports settings that a slip has put outside our roots, where nothing would read them.
// The other keys are not ours to judge, so it takes Resilience4j's whole shape, down to a setting,
// to raise a problem; and what has an anchor is left alone, since it is there to be used elsewhere.
// A root that is spelt right clears a similar key of suspicion, unless each line has to repeat it.
func (d *draft) checkOthers(top field, rootOnEachLine bool) {
	hasRoot := !rootOnEachLine && top.holds(isRoot)
	var previous field
	for f := range top.all {
		switch {
		case isRoot(f) || hasOddIndent(f):
		case isRoot(previous) && (isSection(f) || isGroupOfAny(f)):
			d.addf(f.position(), "%s: its settings have no effect at the top level; indent it under %s", f.name, previous.name+previous.rest)
		case !hasRoot && suggest.Closest(settings.Fold(f.name), settings.Roots[:1]) != "" && holdsSection(f):
			d.addf(f.position(), "%s: settings under this key have no effect; did you mean %q?", f.name, settings.Roots[0])
		default:
			d.checkNested(f)
		}
		previous = f
	}
}

// checkNested reports the roots that stand anywhere under parent.
func (d *draft) checkNested(parent field) {
	if !hasPlainFields(parent) {
		return
	}
	for f := range parent.all {
		if isRoot(f) && holdsSection(f) {
			d.addf(f.position(), "%s: its settings have no effect under %s; move it to the top level", f.name, parent.name)
		} else {
			d.checkNested(f)
		}
	}
}

// hasPlainFields reports whether f has keys under it, and no anchor.
func hasPlainFields(f field) bool { return f.hasFields() && !f.value.anchored }

func isRoot(f field) bool { return oneOf(strings.TrimSpace(f.name), settings.Roots...) }

func holdsSection(f field) bool { return hasPlainFields(f) && f.holds(isSection) }

func isSection(f field) bool {
	p, ok := policyOf(f.name)
	return ok && hasPlainFields(f) && f.holds(func(inner field) bool { return isGroup(p, inner) })
}

func isGroupOfAny(f field) bool {
	return slices.ContainsFunc(settings.Policies(), func(p settings.Policy) bool { return isGroup(p, f) })
}

// isGroup reports whether f is instances, configs or the like, with a setting of p in some entry.
func isGroup(p settings.Policy, f field) bool {
	return isGroupKey(f.name) && hasPlainFields(f) && f.holds(func(entry field) bool {
		return hasPlainFields(entry) && holdsSettings(p, wholeName(p, entry))
	})
}

// embeddedSettings finds a root at the start of a line of a file's text, or of a variable's name.
var embeddedSettings = regexp.MustCompile(`(?im)^[ \t{"]*(` + strings.Join(settings.Roots, "|") + `)("?:|\.\w|_\w+_(instances|backends|configs)_)`)

// checkManifest refuses a Kubernetes manifest that carries settings, as a ConfigMap does in its data.
func (d *draft) checkManifest(top field) {
	has := func(key string) bool { return top.holds(func(f field) bool { return f.name == key }) }
	if !has("apiVersion") || !has("kind") {
		return
	}
	for f := range top.all {
		if oneOf(f.name, "data", "stringData") {
			for item := range f.all {
				if embeddedSettings.MatchString(item.value.text) || item.rest == "" && embeddedSettings.MatchString(item.name) {
					d.addf(item.position(), "%s: settings inside a Kubernetes manifest are not read; load the file that the pod mounts", item.name+item.rest)
				}
			}
		} else if f.name == "items" { // a List, as kubectl prints it
			for item := range f.all {
				d.checkManifest(item)
			}
		}
	}
}
