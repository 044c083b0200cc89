package resilyaml_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

// watched is a folder whose application.yml is being watched.
type watched struct {
	t         *testing.T
	dir, path string
	events    chan string
	last      string // what after found
}

// watch runs test on a fake clock, once Watch has applied what prepare wrote: one attempt.
func watch(t *testing.T, prepare, test func(w *watched)) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		w := &watched{t: t, dir: dir, path: filepath.Join(dir, "application.yml"), events: make(chan string, 100)}
		prepare(w)
		go resilyaml.Watch(t.Context(), filepath.Join(dir, "application.yml"), func(cfg *resil.Config) error {
			if describe(cfg) == attempts(13) {
				return errors.New("unlucky")
			}
			w.events <- "applied " + describe(cfg)
			return nil
		}, func(err error) {
			w.events <- strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "")
		}, resilyaml.WithEnv("SPRING_PROFILES_ACTIVE=prod"))
		time.Sleep(time.Second / 2) // The test then acts between two looks.
		w.after(2, "applied "+attempts(1))
		test(w)
		w.after(60, "")
	})
}

func holding(content string) func(*watched) { return func(w *watched) { w.write(content) } }

func (w *watched) write(content string) { writeFile(w.t, w.path, content) }

// after lets some seconds pass, and checks all that was applied and reported in them.
func (w *watched) after(seconds int, want string) {
	w.t.Helper()
	time.Sleep(time.Duration(seconds) * time.Second)
	var got []string
	for len(w.events) > 0 {
		got = append(got, <-w.events)
	}
	w.last = strings.Join(got, "\n")
	checkError(w.t, errors.New(w.last), want)
}

func TestWatchAppliesEachChangeOnce(t *testing.T) {
	watch(t, holding(tries(1)), func(w *watched) {
		w.write(tries(2))
		w.after(2, "")
		w.after(1, "applied "+attempts(2))
		w.write(tries(2))
		w.after(30, "")
	})
}

func TestWatchFollowsAnEditorsRename(t *testing.T) {
	watch(t, holding(tries(1)), func(w *watched) {
		must(w.t, os.Rename(w.path, w.path+"~"))
		w.after(1, "")
		writeFile(w.t, w.path+".tmp", tries(2))
		must(w.t, os.Rename(w.path+".tmp", w.path))
		w.after(3, "applied "+attempts(2))
	})
}

// publish puts a new version of a ConfigMap in force, as the kubelet does.
func (w *watched) publish(version, content string) {
	must(w.t, os.Mkdir(filepath.Join(w.dir, version), 0o700))
	writeFile(w.t, filepath.Join(w.dir, version, "application.yml"), content)
	must(w.t, os.Symlink(version, filepath.Join(w.dir, "..data_tmp")))
	must(w.t, os.Rename(filepath.Join(w.dir, "..data_tmp"), filepath.Join(w.dir, "..data")))
}

func TestWatchFollowsAConfigMap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making links needs a privilege")
	}
	watch(t, func(w *watched) {
		w.publish("..1", tries(1)+"other: 1\n")
		must(w.t, os.Symlink("..data/application.yml", w.path))
	}, func(w *watched) {
		w.publish("..2", tries(2))
		must(w.t, os.RemoveAll(filepath.Join(w.dir, "..1")))
		w.after(11, "applied "+attempts(2))
	})
}

func TestWatchFollowsProfilesAndImports(t *testing.T) {
	watch(t, holding(tries(1)), func(w *watched) {
		prod, more := filepath.Join(w.dir, "application-prod.yml"), filepath.Join(w.dir, "more.yml")
		writeFile(w.t, more, tries(2))
		writeFile(w.t, prod, "spring.config.import: more.yml\n")
		w.after(5, "applied "+attempts(2))
		writeFile(w.t, more, tries(3))
		w.after(3, "applied "+attempts(3))
		writeFile(w.t, more, "")
		w.after(60, "more.yml: not applied: it is empty…")
		must(w.t, os.Remove(prod))
		w.after(10, "")
		w.after(1, "applied "+attempts(1))
	})
}

func TestWatchReportsOnceAndRecovers(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{tries(0), "1:1: maxAttempts: 0 is out of range…"},
		{"resil: [\n", "…invalid YAML: did not find expected node content"},
		{tries(13), "unlucky"},
		{"", " not applied: it is empty…"},
		{"# Settings\nresilience4j:\n  retry:\n", " not applied: it was rewritten in place and has lost values up to its end (maxAttempts)…"},
		{"server.port: 1\n...\n", " not applied: it holds no settings…"},
		{strings.TrimSuffix(tries(25), "5\n"), " not applied: it no longer ends with a line break…"},
	} {
		watch(t, holding(tries(1)), func(w *watched) {
			w.write(c.content)
			w.after(3, c.want)
			w.after(60, "")
			w.write(tries(25))
			w.after(3, "applied "+attempts(25))
		})
	}
	watch(t, holding(tries(1)), func(w *watched) {
		must(w.t, os.Remove(w.path))
		w.after(60, "open …")
	})
}

// A writer that dies, wherever in the file that is, has nothing applied and is reported.
func TestWatchNeverAppliesPartOfAFile(t *testing.T) {
	const nested = "# Tries\nresil.retry.instances.a:\n  maxAttempts: %s\n"
	for _, c := range []struct{ name, before, whole, want string }{
		{"application.yml", "a: 1\n" + fmt.Sprintf(nested, "1"), "a: 2\nb: 3\nc: 4\n" + fmt.Sprintf(nested, "25"), attempts(25)},
		{"application.yml", tries(1) + "...\n", tries(25) + "resil.retry.instances.a.budget: 5\n...\n", "retry a budget=5 maxAttempts=25"},
		{"application.yml", tries(3) + "---\n" + tries(1), tries(4) + "---\n" + tries(25), attempts(25)},
		{"application.yml", tries("${l[1]}") + "l:\n- 0\n- 1\n- 2\n", tries("${l[1]}") + "l:\n- 0\n- 25\n- 2\n", attempts(25)},
		{"application.yml", tries(3) + "...\n---\n" + tries(1) + "...\n", tries(4) + "...\n---\n" + tries(25) + "...\n", attempts(25)},
		{"application.yml", "resil: {}\n---\n" + tries(1), "resil: {}\n---\n" + tries(25), attempts(25)},
		{"application-prod.properties", "a=1\nb=1,\\\n 2\n", "resil.retry.instances.a.maxAttempts=25\na=2\nb=1,\\\n 2\n", attempts(25)},
	} {
		watch(t, func(w *watched) {
			w.write(tries(1))
			w.path = filepath.Join(w.dir, c.name)
			w.write(c.before)
		}, func(w *watched) {
			for cut := range len(c.whole) - 1 {
				w.write(c.whole[:cut])
				w.after(3, "…")
				if !strings.Contains(w.last, "application") {
					w.t.Errorf("from %q: got %q, want a report", c.whole[:cut], w.last)
				}
			}
			w.write(c.whole)
			w.after(3, "applied "+c.want)
		})
	}
}

func TestWatchTellsAnEditFromACut(t *testing.T) {
	const budget, refused = "resil.retry.instances.a.budget: 5\n", " not applied: it was rewritten in place…"
	withBudget := func(w *watched, content string) {
		w.write(content)
		w.after(3, "applied retry a budget=5 maxAttempts=1")
	}
	watch(t, holding(tries(1)), func(w *watched) {
		withBudget(w, budget+tries(1))
		w.write(tries(1))
		w.after(11, "applied "+attempts(1))

		withBudget(w, tries(1)+budget)
		w.write(tries(1))
		w.after(60, refused)
		writeFile(w.t, w.path+".tmp", tries(1))
		must(w.t, os.Chtimes(w.path+".tmp", time.Unix(1, 0), time.Unix(1, 0))) // Outside Linux only its age can tell.
		must(w.t, os.Rename(w.path+".tmp", w.path))
		w.after(11, "applied "+attempts(1))

		withBudget(w, tries(1)+budget)
		w.write(tries(1))
		w.after(60, refused)
		w.write(tries(1) + "...\n")
		w.after(3, "applied "+attempts(1))
	})
	watch(t, holding(strings.TrimSpace(tries(1))), func(w *watched) {
		w.write(strings.TrimSpace(tries(25)))
		w.after(3, "applied "+attempts(25))
		w.write(strings.TrimSpace(tries(2)))
		w.after(60, " not applied: …with no line break after it, so it may be cut short; if it is whole, add one")
		w.write(tries(2))
		w.after(3, "applied "+attempts(2))
	})
}

func TestWatchAppliesOrdinaryEditsInPlace(t *testing.T) {
	const errors, budget = "resil.retry.instances.a.retryErrors: ", "resil.retry.instances.a.budget: 5\n"
	block := func(content string) string { return strings.Repeat("#", 4095-len(content)) + "\n" + content }
	for _, c := range []struct{ name, before, after, want string }{
		{"a shorter last value", tries(5000), tries(500), attempts(500)},
		{"a shorter list on one line", errors + "a, b\n", errors + "a\n", "retry a retryErrors=a"},
		{"a shorter list in brackets", errors + "[a, b, c]\n", errors + "[a, c]\n", "retry a retryErrors=a,c"},
		{"an emptied list", errors + "[a]\n", errors + "[]\n", "retry a retryErrors="},
		{"a list put on several lines", errors + "[a]\n", errors + "\n- a\n- b\n", "retry a retryErrors=a,b"},
		{"settings in place of none", "resil: {}\n", tries(2), attempts(2)},
		{"a shorter mapping in brackets", "resil.retry.instances.a: {maxAttempts: 2, budget: 5}\n", "resil.retry.instances.a: {maxAttempts: 2}\n", attempts(2)},
		{"JSON without its last key", `{"resil.retry.instances.a.maxAttempts": 2, "b": 1}` + "\n", `{"resil.retry.instances.a.maxAttempts": 2}` + "\n", attempts(2)},
		{"a key removed and one added at the end", "b: 1\n" + tries(2), tries(2) + budget, "retry a budget=5 maxAttempts=2"},
		{"a text with fewer commas", tries(2) + "title: one, two\n", tries(3) + "title: one\n", attempts(3)},
		{"the last value of a whole block", block(tries(2)), block(tries(3)), attempts(3)},
	} {
		t.Run(c.name, func(t *testing.T) {
			watch(t, holding(tries(1)), func(w *watched) {
				w.write("resil: {}\n")
				w.path = filepath.Join(w.dir, "application-prod.yml")
				w.write(c.before + "\n") // A new file that fills whole blocks would be refused.
				w.after(11, "applied …")
				w.write(c.before)
				w.after(11, "applied …")
				w.write(c.after)
				w.after(11, "applied "+c.want)
			})
		})
	}
}

func TestWatchTakesNoOverridingValueForTheStartOfAnother(t *testing.T) {
	last := "---\n" + strings.TrimSpace(tries(1))
	watch(t, holding(tries(100)+last), func(w *watched) {
		w.write(tries(101) + last)
		w.after(3, "applied "+attempts(1))
	})
}

func TestWatchRefusesAListCutBetweenItsLines(t *testing.T) {
	const errors = "resil.retry.instances.a.retryErrors: a,\n"
	watch(t, holding(tries(1)), func(w *watched) {
		w.write(tries(1) + errors + " b\n")
		w.after(3, "applied retry a maxAttempts=1 retryErrors=a,b")
		w.write(tries(2) + errors)
		w.after(60, " not applied: it was written in place and stops before its last value…")
	})
}

// The line "..." would become a part of the value.
func TestWatchAsksForALineBreakAfterAShorterValueOfATree(t *testing.T) {
	var value string
	watch(t, func(w *watched) {
		value = filepath.Join(w.dir, "tree", "n")
		must(w.t, os.Mkdir(filepath.Dir(value), 0o700))
		writeFile(w.t, value, "1")
		w.write("spring.config.import: configtree:" + filepath.ToSlash(filepath.Dir(value)) + "/\n" + tries("${n}"))
	}, func(w *watched) {
		for _, step := range [][2]string{{"50", "applied " + attempts(50)}, {"5", "…if it is whole, add one"}, {"5\n", "applied " + attempts(5)}} {
			writeFile(w.t, value, step[0])
			w.after(3, step[1])
		}
	})
}

// Each way of replacing a file leaves the same bytes, without the last setting, at the same instant.
func TestWatchTellsARenameFromAFileWrittenAgain(t *testing.T) {
	const refused = `conf/a.yml: not applied: …(budget), so it may be cut short; if that is meant, add "..." as its last line, or write a copy and rename that over it`
	applied := "applied " + attempts(2)
	rename := func(w *watched) {
		writeFile(w.t, w.path+".tmp", tries(2))
		must(w.t, os.Rename(w.path+".tmp", w.path))
	}
	writeAgain := func(w *watched) {
		must(w.t, os.Rename(w.path, w.path+"~")) // It is kept, so the new file cannot be given its number.
		w.write(tries(2))
	}
	for _, c := range []struct {
		name, want string
		onlyLinux  bool
		replace    func(w *watched)
	}{
		{"written again", refused, false, writeAgain},
		{"written again before another file", refused, true, func(w *watched) {
			writeAgain(w)
			must(w.t, os.Chtimes(w.path, time.Unix(1, 0), time.Unix(1, 0)))
			writeFile(w.t, w.path+".next", "")
		}},
		{"written again with its folder", refused, false, func(w *watched) {
			must(w.t, os.Rename(filepath.Dir(w.path), filepath.Dir(w.path)+"~"))
			must(w.t, os.Mkdir(filepath.Dir(w.path), 0o700))
			w.write(tries(2))
		}},
		{"renamed and then written", refused, true, func(w *watched) { rename(w); w.write(tries(2)) }},
		{"renamed", applied, true, rename},
		{"renamed twice", applied, true, func(w *watched) { rename(w); rename(w) }},
		{"renamed after a while without it", applied, true, func(w *watched) {
			must(w.t, os.Remove(w.path))
			w.after(3, "…")
			rename(w)
		}},
		{"renamed a while after it was written", applied, false, func(w *watched) {
			writeFile(w.t, w.path+".tmp", tries(2))
			must(w.t, os.Chtimes(w.path+".tmp", time.Unix(1, 0), time.Unix(1, 0)))
			must(w.t, os.Rename(w.path+".tmp", w.path))
		}},
		{"renamed with its folder", applied, true, func(w *watched) {
			folder := filepath.Dir(w.path)
			must(w.t, os.Mkdir(folder+".tmp", 0o700))
			writeFile(w.t, filepath.Join(folder+".tmp", "a.yml"), tries(2))
			must(w.t, os.Rename(folder, folder+"~"))
			must(w.t, os.Rename(folder+".tmp", folder))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.onlyLinux && runtime.GOOS != "linux" {
				t.Skip("only inotify can tell")
			}
			watch(t, func(w *watched) {
				w.write("spring.config.import: conf/a.yml\n")
				w.path = filepath.Join(w.dir, "conf", "a.yml")
				must(w.t, os.Mkdir(filepath.Dir(w.path), 0o700))
				w.write(tries(1))
			}, func(w *watched) {
				w.write(tries(1) + "resil.retry.instances.a.budget: 5\n")
				w.after(3, "applied retry a budget=5 maxAttempts=1")
				c.replace(w)
				w.after(60, filepath.FromSlash(c.want))
			})
		})
	}
}

func TestWatchRefusesAFileWrittenInPlaceOfALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making links needs a privilege")
	}
	watch(t, func(w *watched) {
		writeFile(w.t, w.path+".1", tries(1)+"other: 1\n")
		must(w.t, os.Symlink(w.path+".1", w.path))
	}, func(w *watched) {
		must(w.t, os.Remove(w.path))
		w.write(tries(2))
		w.after(60, " not applied: it was rewritten in place…")
	})
}

func TestWatchRefusesANewEndAtAWholeBlock(t *testing.T) {
	const added = "resil.retry.instances.a.budget: 5\n"
	padded := func(content string) string { return strings.Repeat("#", 4095-len(content)) + "\n" + content }
	watch(t, holding(tries(1)), func(w *watched) {
		w.write(padded(tries(1) + added))
		w.after(60, " not applied: it was written in place and stops after exactly 4 KiB…add an empty line")
		w.write(padded(tries(1)+added) + "\n")
		w.after(3, "applied retry a budget=5 maxAttempts=1")
		w.write(padded(tries(2) + added))
		w.after(11, "applied retry a budget=5 maxAttempts=2")
	})
}

func TestWatchWaitsForTheValueOfANewKey(t *testing.T) {
	for name, parts := range map[string][3]string{
		"application.yml":             {tries(1), "resil.retry.instances.a.retryErrors:\n", "- a\n- b\n"},
		"application-prod.properties": {triesLine(1), "resil.retry.instances.a.retryErrors=a,\\\n", " b\n"},
	} {
		watch(t, holding(tries(1)), func(w *watched) {
			w.path = filepath.Join(w.dir, name)
			w.write(parts[0] + parts[1])
			w.after(60, "…stops before its last value, so it may be cut short; if that is meant, add \"...\" as its last line, or write a copy and rename that over it")
			w.write(parts[0] + parts[1] + parts[2])
			w.after(3, "applied retry a maxAttempts=1 retryErrors=a,b")
		})
	}
}

func TestWatchFollowsFolders(t *testing.T) {
	watch(t, holding("spring.config.import: optional:conf/*/\n"+tries(1)), func(w *watched) {
		must(w.t, os.MkdirAll(filepath.Join(w.dir, "conf", "eu"), 0o700))
		writeFile(w.t, filepath.Join(w.dir, "conf", "eu", "application.yml"), tries(2))
		w.after(8, "applied "+attempts(2))
	})
}

func TestWatchRemovesAllSettingsWhenToldTo(t *testing.T) {
	watch(t, holding(tries(1)), func(w *watched) {
		w.write("resilience4j: {}\n")
		w.after(3, "applied ")
	})
}

func TestWatchReloadsARegistryUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "resilience.yaml")
		writeFile(t, path, tries(2))
		reg := newRegistry(t, nil)
		p := newPipeline(t, reg, "a", resil.UseRetry())

		ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
		defer cancel()
		resilyaml.Watch(ctx, path, reg.Reload, func(err error) { t.Error(err) }, resilyaml.WithEnv(), resilyaml.WithPollInterval(100*time.Millisecond))
		checkAttempts(t, p, io.EOF, 0, 500)
	})
}
