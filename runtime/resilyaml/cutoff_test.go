package resilyaml_test

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

// sample is a file of retry instances, in a document for everyone and then in one for each profile.
type sample []sampleDocument

type sampleDocument struct {
	profile   string
	instances []sampleInstance
}

type sampleInstance struct {
	name     string
	settings [][2]string // a value with commas is a list
}

// style is how a sample is written.
type style struct {
	properties, crlf, noLastBreak bool
	profileLast                   bool // as a tool that sorts keys leaves it
}

func randomInstance(r *rand.Rand, name string) sampleInstance {
	all := [][2]string{
		{"maxAttempts", fmt.Sprint(10 + r.IntN(90))},
		{"waitDuration", fmt.Sprint(100+r.IntN(900), "ms")},
		{"budget", fmt.Sprint(10 + r.IntN(90))},
		{"retryExceptions", "io.EOF,java.io.IOException"},
	}
	r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return sampleInstance{name, all[:1+r.IntN(2)]}
}

func randomSample(r *rand.Rand) sample {
	s := sample{{}}
	for _, name := range []string{"stock", "mail", "tax", "ads"} {
		s[0].instances = append(s[0].instances, randomInstance(r, name))
	}
	if r.IntN(2) == 0 {
		s = append(s, sampleDocument{"prod", []sampleInstance{randomInstance(r, "stock")}})
	}
	return s
}

func (s sample) text(how style) string {
	var documents []string
	for _, doc := range s {
		var body, profile string
		if !how.properties {
			body = "resil:\n  retry.instances:\n"
		}
		for _, instance := range doc.instances {
			body += "# For " + instance.name + "\n"
			if !how.properties {
				body += "    " + instance.name + ":\n"
			}
			for _, setting := range instance.settings {
				switch key, value := setting[0], setting[1]; {
				case how.properties:
					body += "resil.retry.instances." + instance.name + "." + key + "=" + strings.ReplaceAll(value, ",", ",\\\n  ") + "\n"
				case strings.Contains(value, ","):
					body += "      " + key + ":\n      # Errors" + strings.ReplaceAll(","+value, ",", "\n      - ") + "\n"
				default:
					body += "      " + key + ": " + value + "\n"
				}
			}
		}
		if doc.profile != "" {
			profile = "spring.config.activate.on-profile: " + doc.profile + "\n"
		}
		if how.profileLast {
			profile, body = body, profile
		}
		documents = append(documents, profile+body)
	}
	text := strings.Join(documents, "---\n")
	if how.properties {
		text = strings.ReplaceAll(text, "---\n#", "#---\nserver.port=80\n#") // Before a comment it would be one too.
		text = strings.ReplaceAll(text, "\n---\n", "\n#---\n")
	}
	if how.noLastBreak {
		text = strings.TrimSuffix(text, "\n")
	}
	if how.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// edits are what people do to a file. Each must be applied when it is written whole.
var edits = []struct {
	name string
	edit func(r *rand.Rand, s sample) sample
}{
	{"change the values", func(_ *rand.Rand, s sample) sample {
		for _, doc := range s {
			for i, setting := range doc.instances[0].settings {
				if !strings.Contains(setting[1], ",") {
					doc.instances[0].settings[i][1] = "1" + setting[1]
				}
			}
		}
		return s
	}},
	{"add instances at the end", func(r *rand.Rand, s sample) sample {
		last := &s[len(s)-1]
		last.instances = append(last.instances, randomInstance(r, "fax"), randomInstance(r, "sms"))
		return s
	}},
	{"add an instance at the start", func(r *rand.Rand, s sample) sample {
		s[0].instances = slices.Insert(s[0].instances, 0, randomInstance(r, "fax"))
		return s
	}},
	{"remove the first instance", func(_ *rand.Rand, s sample) sample {
		s[0].instances = s[0].instances[1:]
		return s
	}},
	{"add a profile at the end", func(r *rand.Rand, s sample) sample {
		return append(s, sampleDocument{"dev", []sampleInstance{randomInstance(r, "stock")}})
	}},
	{"copy the last document for a profile before it", func(_ *rand.Rand, s sample) sample {
		return slices.Insert(s, 1, sampleDocument{"dev", s[len(s)-1].instances})
	}},
	{"reorder the instances", func(_ *rand.Rand, s sample) sample {
		// Moving one to the end would not do: a cut just before it leaves what removing it does.
		all := s[0].instances
		s[0].instances = []sampleInstance{all[1], all[0], all[3], all[2]}
		return s
	}},
}

// changingFile is a file system with one file, whose content Watch's own callbacks change.
type changingFile struct {
	name    string
	content string
}

func (f *changingFile) Open(name string) (fs.File, error) {
	return fstest.MapFS{f.name: {Data: []byte(f.content)}}.Open(name)
}

// settingsOf gives each value of a configuration by its instance and key.
func settingsOf(cfg *resil.Config) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(describe(cfg)) {
		words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		for _, word := range words[2:] {
			key, value, _ := strings.Cut(word, "=")
			values[words[1]+"."+key] = value
		}
	}
	return values
}

func TestWatchKeepsWhatBothVersionsHaveWhereverTheWriterDies(t *testing.T) {
	for i, e := range edits {
		for variant := range 4 {
			seed := uint64(4*i + variant)
			r := rand.New(rand.NewPCG(seed, 17))
			how := style{properties: variant%2 == 1, profileLast: variant >= 2, crlf: r.IntN(3) == 0, noLastBreak: r.IntN(2) == 0}
			s := randomSample(r)
			before := s.text(how)
			after := e.edit(r, s).text(how)
			t.Run(fmt.Sprintf("%s/%d/%+v", e.name, seed, how), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { cutEverywhere(t, how, before, after) })
			})
		}
	}
}

func cutEverywhere(t *testing.T, how style, before, after string) {
	file := &changingFile{name: "retry.yml"}
	if how.properties {
		file.name = "retry.properties"
	}
	// firstApplied writes after[:cut] over before, and a byte more each time that is reported. It
	// returns the settings that were then applied, and the cut that gave them.
	firstApplied := func(cut int) (old, applied map[string]string, _ int) {
		file.content = before
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		resilyaml.Watch(ctx, file.name, func(cfg *resil.Config) error {
			if old == nil {
				old, file.content = settingsOf(cfg), after[:cut]
			} else {
				applied = settingsOf(cfg)
			}
			if applied != nil || file.content == before {
				cancel()
			}
			return nil
		}, func(err error) {
			if cut == len(after) {
				t.Fatalf("the edit was not applied: %v\n%s\nto:\n%s", err, before, after)
			}
			if cut++; after[:cut] == before {
				cut++
			}
			file.content = after[:cut]
		}, resilyaml.WithFS(file), resilyaml.WithEnv("SPRING_PROFILES_ACTIVE=prod"))
		if applied == nil && file.content != before {
			t.Fatalf("neither applied nor reported:\n%s", file.content)
		}
		return old, applied, cut
	}
	old, whole, _ := firstApplied(len(after))
	for cut := 0; cut < len(after); cut++ {
		var got map[string]string
		if _, got, cut = firstApplied(cut); got == nil {
			continue // The cut left the old file.
		}
		for key, want := range whole {
			// With no last line break to go by, the start of a changed value looks like another value.
			unknowable := how.noLastBreak && old[key] != want && got[key] != ""
			if old[key] != "" && got[key] != want && got[key] != old[key] && !unknowable {
				t.Fatalf("%s is %q, not %q or %q, after\n%s\nbecame:\n%s", key, got[key], old[key], want, before, after[:cut])
			}
		}
	}
}
