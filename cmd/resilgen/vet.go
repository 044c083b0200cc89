package main

import (
	"os"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/resilgen/resilgen/analyzer"
)

// serveVet runs the analyzer, and exits, if go vet or go fix started this process as its tool.
// They ask for a version and a list of flags, and then name a file that describes one package.
func serveVet(args []string) {
	if len(args) == 0 {
		return
	}
	last := args[len(args)-1]
	if last == "-V=full" || last == "-flags" || strings.HasSuffix(last, ".cfg") && isFile(last) {
		unitchecker.Main(analyzer.Analyzer)
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
