// Command ratios times each call path beside its peers, on one CPU and on two, and prints how many
// times as fast the generated wrapper is. Contenders take turns, so that a change in the machine's
// load falls on all alike.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/resilgen/resilgen/benchmarks/calls"
)

func main() {
	rounds := flag.Int("rounds", 9, "turns for each contender")
	turn := flag.String("turn", "60ms", "length of a turn")
	best := flag.Bool("best", false, "take each contender's best turn, for a busy machine, instead of the median")
	only := flag.String("only", "", "time only the paths whose name contains this")
	cpus := flag.Int("cpus", 2, "time with 1 CPU and up to this many")
	flag.Parse()
	testing.Init()
	if err := flag.Set("test.benchtime", *turn); err != nil {
		log.Fatal(err)
	}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "CPUs\tpath\tresilgen\tallocs\tpeer\t\tallocs\tratio\ttarget")
	for n := 1; n <= *cpus; n *= 2 {
		runtime.GOMAXPROCS(n)
		for _, path := range calls.Paths() {
			if !strings.Contains(path.Name, *only) {
				continue
			}
			timings := race(path, *rounds, *best)
			for i, peer := range path.Peers {
				ours, theirs, target := timings[0], timings[i+1], peer.Target
				if n > 1 {
					target = peer.Shared
				}
				fmt.Fprintf(out, "%d\t%s\t%.1f ns\t%d\t%s\t%.1f ns\t%d\t%.2fx\t%s\n",
					n, path.Name, ours.ns, ours.allocs, peer.Name, theirs.ns, theirs.allocs, theirs.ns/ours.ns, verdict(theirs.ns/ours.ns, target))
			}
		}
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

type timing struct {
	ns     float64
	allocs int64
}

// race returns our timing on a path, followed by each peer's.
func race(path calls.Path, rounds int, best bool) []timing {
	contenders := []calls.Getter{path.Ours(path.Backend)}
	for _, peer := range path.Peers {
		contenders = append(contenders, peer.Wrap(path.Backend))
	}
	turns := make([][]float64, len(contenders))
	timings := make([]timing, len(contenders))
	for range max(rounds, 1) {
		for i, g := range contenders {
			result := testing.Benchmark(func(b *testing.B) { calls.Time(b, g) })
			turns[i] = append(turns[i], float64(result.T)/float64(result.N))
			timings[i].allocs = result.AllocsPerOp()
		}
	}
	for i, ns := range turns {
		slices.Sort(ns)
		timings[i].ns = ns[len(ns)/2]
		if best {
			timings[i].ns = ns[0]
		}
	}
	return timings
}

func verdict(ratio, target float64) string {
	switch {
	case target == 0:
		return ""
	case ratio < target:
		return fmt.Sprintf("%gx missed", target)
	}
	return fmt.Sprintf("%gx met", target)
}
