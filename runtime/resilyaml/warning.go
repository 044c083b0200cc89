package resilyaml

import (
	"log/slog"
	"slices"
)

// A warning tells of a file that loads, but may give other values than it does in Spring.
type warning struct {
	message string
	// kind and name say what it is about, such as "import" and "vault:".
	kind, name string
	at         position
}

type warnings []warning

func (all *warnings) warn(w warning) {
	if len(*all) < maxProblems && !slices.Contains(*all, w) {
		*all = append(*all, w)
	}
}

func (all *warnings) log() {
	for _, w := range *all {
		slog.Warn("resilyaml: "+w.message, w.kind, w.name, "at", w.at.String())
	}
}
