package resilyaml

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/resilgen/resilgen/internal/settings"
)

const maxProfiles = 100

// profileSet is the active profiles, weakest first.
type profileSet struct{ names []string }

// activeDocuments returns the documents that apply, weakest first, and points the placeholders at them.
// As in Spring, the documents that name no profile choose the profiles for the others.
func (l *loader) activeDocuments() []*document {
	var documents []*document
	for range 2 { // The second time, the imports and the platform can depend on the files' own properties.
		l.platform = l.cloudPlatform()
		documents = l.gather(nil)
		l.placeholders.use(documents)
	}
	common := documents

	// Before Spring Boot 2.4 a profile's document could include further profiles, and files still do.
	var included []string
	for first := true; ; first = false {
		count := len(included)
		for _, name := range l.includedProfiles(documents) {
			if len(included) <= maxProfiles && !slices.Contains(included, name) {
				included = append(included, name)
			}
		}
		if !first && len(included) == count {
			return documents
		}
		l.placeholders.use(common)
		documents = l.gather(l.chooseProfiles(common, included))
		l.placeholders.use(documents)
	}
}

// includedProfiles lists the includes of the strongest source first, which in Spring too makes them the weakest profiles.
func (l *loader) includedProfiles(documents []*document) []string {
	const key = "spring.profiles.include"
	names := l.names(key, l.placeholders.outsideList(key))
	for _, doc := range slices.Backward(documents) {
		names = append(names, l.namesIn(doc, "profiles.include")...)
	}
	return names
}

func (l *loader) chooseProfiles(common []*document, included []string) *profileSet {
	active := splitList(strings.Join(l.profiles, ","))
	if !l.hasProfiles {
		active, _ = l.springList(common, "profiles.active")
	}
	if active = slices.Concat(included, active); len(active) == 0 {
		var given bool
		if active, given = l.springList(common, "profiles.default"); !given {
			active = []string{"default"}
		}
	}
	set := &profileSet{}
	var add func(names []string)
	add = func(names []string) {
		for _, name := range names {
			switch {
			case slices.Contains(set.names, name):
			case len(name) > 2 && name[0] == '@' && name[len(name)-1] == '@':
				l.addf(position{source: "spring.profiles"}, "%s is for Maven to fill in; choose the profile with WithProfiles or SPRING_PROFILES_ACTIVE", name)
			case len(set.names) == maxProfiles:
				l.addf(position{source: "spring.profiles"}, "more profiles are active than the limit of %d", maxProfiles)
				return
			default:
				set.names = append(set.names, name)
				members, _ := l.springList(common, "profiles.group."+name)
				add(members)
			}
		}
	}
	add(active)
	return set
}

// springList reads a list under the key spring, from the environment or else the last document that has it.
func (l *loader) springList(documents []*document, key string) (names []string, given bool) {
	if items := l.placeholders.outsideList("spring." + key); items != nil {
		return l.names("spring."+key, items), true
	}
	for _, doc := range slices.Backward(documents) {
		if doc.spring.has(key) {
			return l.namesIn(doc, key), true
		}
	}
	return nil, false
}

// namesIn reads one document's list under the key spring.
func (l *loader) namesIn(doc *document, key string) []string {
	return l.names("spring."+key, doc.spring.items(key))
}

// names reads the items of a key's list, each of which may be written with commas.
func (l *loader) names(key string, items []*field) []string {
	var names []string
	for _, item := range items {
		text, err := l.placeholders.expand(item.text())
		if err != nil {
			l.addf(item.position(), "%s: %w", key, err)
		}
		names = append(names, splitList(text)...)
	}
	return names
}

// applies reports whether a document's conditions hold. While profiles is nil, none on a profile does.
func (l *loader) applies(doc *document, profiles *profileSet) bool {
	for _, platform := range l.namesIn(doc, "config.activate.on-cloud-platform") {
		if settings.Fold(platform) != l.platform {
			return false
		}
	}
	for _, key := range []string{"config.activate.on-profile", "profiles"} {
		items := doc.spring.items(key)
		if !slices.ContainsFunc(items, func(item *field) bool { return item.text() != "" }) {
			continue
		}
		if profiles == nil {
			return false
		}
		matched := false
		for _, expression := range l.namesIn(doc, key) {
			ok, err := profiles.match(expression)
			if err != nil {
				l.addf(items[0].position(), "spring.%s: %q: %w", key, expression, err)
			}
			matched = matched || ok
		}
		if !matched {
			return false
		}
	}
	return true
}

// cloudPlatforms gives the variable by which Spring knows each platform, in the order it asks.
var cloudPlatforms = []struct{ name, variable string }{
	{"cloudfoundry", "VCAP_APPLICATION"},
	{"cloudfoundry", "VCAP_SERVICES"},
	{"heroku", "DYNO"},
	{"sap", "HC_LANDSCAPE"},
	{"nomad", "NOMAD_ALLOC_ID"},
	{"kubernetes", "KUBERNETES_SERVICE_HOST"},
	{"azureappservice", "WEBSITE_SITE_NAME"},
}

func (l *loader) cloudPlatform() string {
	if forced := l.placeholders.lookup("spring.main.cloud-platform"); forced != nil {
		// A placeholder that cannot be filled in forces no platform.
		if name, _ := l.placeholders.expand(forced.text()); name != "" {
			return settings.Fold(name)
		}
	}
	for _, platform := range cloudPlatforms {
		if _, ok := l.env[platform.variable]; ok {
			return platform.name
		}
	}
	return "none"
}

// validProfile reports whether a profile's name may become part of a file's name.
func validProfile(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.+@", r)
	})
}

var profileToken = regexp.MustCompile(`[()&|!]|[^()&|!\s]([^()&|!]*[^()&|!\s])?`)

// match evaluates a profile expression, such as "prod & (eu | !us)".
func (s *profileSet) match(expression string) (bool, error) {
	e := profileExpression{active: s.names, tokens: profileToken.FindAllString(expression, -1)}
	result, err := e.sequence(0)
	if err == nil && len(e.tokens) > 0 {
		err = errExpression
	}
	return result && err == nil, err
}

var errExpression = errors.New(`want a profile expression such as "prod & (eu | !us)", with parentheses wherever & meets |`)

type profileExpression struct{ active, tokens []string }

// take consumes the next token if it is the given one.
func (e *profileExpression) take(token string) bool {
	if len(e.tokens) == 0 || e.tokens[0] != token {
		return false
	}
	e.tokens = e.tokens[1:]
	return true
}

// sequence reads operands that are all joined by & or all by |.
func (e *profileExpression) sequence(depth int) (bool, error) {
	result, err := e.operand(depth)
	operator := "&"
	if len(e.tokens) > 0 && e.tokens[0] == "|" {
		operator = "|"
	}
	for err == nil && e.take(operator) {
		var next bool
		if next, err = e.operand(depth); operator == "&" {
			result = result && next
		} else {
			result = result || next
		}
	}
	return result, err
}

func (e *profileExpression) operand(depth int) (bool, error) {
	switch {
	case depth > maxDepth:
		return false, fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	case e.take("!"):
		result, err := e.operand(depth + 1)
		return !result, err
	case e.take("("):
		result, err := e.sequence(depth + 1)
		if err == nil && !e.take(")") {
			err = errExpression
		}
		return result, err
	case len(e.tokens) == 0 || strings.ContainsAny(e.tokens[0], ")&|"):
		return false, errExpression
	}
	name := e.tokens[0]
	e.tokens = e.tokens[1:]
	return slices.Contains(e.active, name), nil
}
