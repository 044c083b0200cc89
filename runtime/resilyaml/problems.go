package resilyaml

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxProblems bounds one report, and with it the work spent on suggestions.
const maxProblems = 200

// maxMessage bounds one problem's text, which may quote a long key or value.
const maxMessage = 4096

// position is where something was written: in a file, or in an environment variable, which has no lines.
type position struct {
	source       string
	line, column int32
}

func (p position) String() string {
	if p.line == 0 {
		return p.source
	}
	return p.source + ":" + strconv.Itoa(int(p.line)) + ":" + strconv.Itoa(int(p.column))
}

type problem struct {
	at  position
	err error
}

// problems collects mistakes. One that is met again, through an alias or a shared base, is kept once.
type problems struct {
	list []problem
	seen map[string]bool
	// stopped is set once a limit has been passed. What went wrong after that would only mislead.
	stopped bool
}

// add records an error that already says where it arose; at only sorts it.
func (p *problems) add(at position, err error) {
	if text := err.Error(); len(text) > maxMessage {
		err = errors.New(strings.ToValidUTF8(text[:maxMessage/2]+"…"+text[len(text)-maxMessage/2:], ""))
	}
	if p.full() || p.seen[err.Error()] {
		return
	}
	if p.seen == nil {
		p.seen = map[string]bool{}
	}
	p.seen[err.Error()] = true
	p.list = append(p.list, problem{at, err})
}

func (p *problems) addf(at position, format string, args ...any) {
	p.add(at, fmt.Errorf("%s: %w", at, fmt.Errorf(format, args...)))
}

// stop records the last problem.
func (p *problems) stop(at position, err error) {
	p.addf(at, "%w", err)
	p.stopped = true
}

func (p *problems) full() bool { return p.stopped || len(p.list) >= maxProblems }

// err joins the problems in the order of their positions.
func (p *problems) err() error {
	slices.SortFunc(p.list, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.at.source, b.at.source), cmp.Compare(a.at.line, b.at.line), cmp.Compare(a.at.column, b.at.column),
			strings.Compare(a.err.Error(), b.err.Error()))
	})
	var errs []error
	for _, problem := range p.list {
		errs = append(errs, problem.err)
	}
	if len(p.list) >= maxProblems {
		errs = append(errs, fmt.Errorf("stopped after %d problems", maxProblems))
	}
	return errors.Join(errs...)
}
