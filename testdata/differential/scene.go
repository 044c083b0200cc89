// Package differential is the fixed half of TestWrappedCallsMatchBareOnes, which adds random
// interfaces to it. A Scene makes the caller's arguments, and an Attempt uses them as a callee would.
package differential

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// content is what every reader yields. It is at an offset, and a callee reads only a part.
const content = "--0123456789ab"

type (
	Upload struct {
		Name string
		Body io.Reader
		Sent int // written by the callee
	}
	Envelope   struct{ Upload *Upload }
	Box[T any] struct{ Value T }
	Private    struct{ body io.Reader }
	Order      struct {
		ID    string
		Items []int
		Total int
		Seen  map[int]int
	}
	Query struct{ Into *[]int }
	Hooks struct{ OnRow func(int) }
	Input struct{ Words []string }
	// Page is in a cycle, as a domain's structs often are.
	Page struct {
		Order  *Order
		Parent *Page
	}
	Locked struct {
		mu   sync.Mutex
		Rows []int
	}
	Tally struct{ Counts [2]int }
	// Filler does not show that it is written to, and Adder and Visitor do.
	Filler    interface{ Fill(rows []int) int }
	Adder     interface{ Add(row int) bool }
	Visitor   interface{ Visit(row int) }
	Collector struct{ rows []int }
)

func (o *Order) Fill(rows []int) int { o.Items = append(o.Items, rows...); return len(rows) }
func (q Query) Fill(rows []int) int  { *q.Into = append(*q.Into, rows...); return len(rows) }

func (l *Locked) Fill(rows []int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Rows = append(l.Rows, rows...)
	return len(rows)
}

func (c *Collector) Add(row int) bool { c.rows = append(c.rows, row); return true }
func (c *Collector) Visit(row int)    { c.Add(row) }

func copyInput(in *Input) *Input    { return &Input{slices.Clone(in.Words)} }
func copyUpload(in *Upload) *Upload { return new(*in) }

// Seeker can seek and be closed, and nothing else.
type Seeker struct {
	r      *strings.Reader
	closes atomic.Int32
}

func (s *Seeker) Read(p []byte) (int, error) {
	if s.closes.Load() > 0 {
		return 0, os.ErrClosed
	}
	return s.r.Read(p)
}
func (s *Seeker) Seek(offset int64, whence int) (int64, error) { return s.r.Seek(offset, whence) }
func (s *Seeker) Close() error                                 { s.closes.Add(1); return nil }

// Scene is the caller's side of one call.
type Scene struct {
	rand *rand.Rand
	path string // of a file that holds content
	// vouched says that the directives allow callbacks to run again, so how often they did is moot.
	vouched bool
	// state describes the arguments, and handles what must be so even after an error.
	state, handles []func() string
	// reuse changes the arguments, as a caller may once the call has returned.
	reuse []func()
	files []*os.File
}

func (s *Scene) watch(describe func() string) { s.state = append(s.state, describe) }

func (s *Scene) watchOffset(r io.Seeker) {
	if _, err := r.Seek(2, io.SeekStart); err != nil {
		panic(err)
	}
	s.watch(func() string {
		offset, err := r.Seek(0, io.SeekCurrent)
		return fmt.Sprint("offset ", offset, " open ", err == nil)
	})
}

func (s *Scene) Memory() *bytes.Reader {
	r := bytes.NewReader([]byte(content))
	s.watchOffset(r)
	return r
}

func (s *Scene) File() *os.File {
	f, err := os.Open(s.path)
	if err != nil {
		panic(err)
	}
	s.files = append(s.files, f)
	s.watchOffset(f)
	return f
}

func (s *Scene) Seeker() *Seeker {
	r := &Seeker{r: strings.NewReader(content)}
	s.watchOffset(r)
	s.watch(func() string { return fmt.Sprint("closes ", r.closes.Load()) })
	return r
}

func (s *Scene) Buffer() *bytes.Buffer {
	b := bytes.NewBufferString(content[2:])
	s.watch(b.String)
	return b
}

func (s *Scene) Closable() io.ReadSeekCloser {
	if s.rand.IntN(2) == 0 {
		return s.File()
	}
	return s.Seeker()
}

func (s *Scene) Seekable() io.ReadSeeker {
	switch s.rand.IntN(4) {
	case 0:
		return s.Memory()
	case 1:
		r := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
		s.watchOffset(r)
		return r
	}
	return s.Closable()
}

func (s *Scene) Reader() io.Reader {
	if s.rand.IntN(5) == 0 {
		return s.Buffer()
	}
	return s.Seekable()
}

func (s *Scene) Upload() *Upload {
	body := s.Reader()
	u := &Upload{Name: "name", Body: body}
	s.watch(func() string { return fmt.Sprint(u.Name, u.Sent) })
	s.handles = append(s.handles, func() string { return fmt.Sprint("same body ", u.Body == body) })
	return u
}

func (s *Scene) Handle() io.Closer {
	h := &Seeker{}
	s.handles = append(s.handles, func() string { return fmt.Sprint("closes ", h.closes.Load()) })
	return struct{ io.Closer }{h}
}

// holds reports whether a destination is to start with something in it.
func (s *Scene) holds() bool { return s.rand.IntN(3) == 0 }

func watched[T any](s *Scene, v T) *T {
	s.watch(func() string { return fmt.Sprint(v) })
	return &v
}

func (s *Scene) List() *[]int {
	if s.holds() {
		return watched(s, append(make([]int, 0, 8), 7))
	}
	return watched(s, make([]int, 0, s.rand.IntN(8)))
}

func (s *Scene) Map() *map[int]int {
	return watched(s, []map[int]int{nil, {}, {1: 7}}[s.rand.IntN(3)])
}

func (s *Scene) Order() *Order {
	return watched(s, []Order{{}, {Seen: map[int]int{}}, {ID: "id"}, {Items: []int{7}, Total: 7}}[s.rand.IntN(4)])
}

func (s *Scene) Number() *int { return watched(s, s.rand.IntN(2)) }

// Counts is a map that may have entries, though none that a callee writes to.
func (s *Scene) Counts() map[int]int {
	return *unlessVouched(s, []map[int]int{{}, {7: 7}}[s.rand.IntN(2)])
}

// unlessVouched is watched for what replay=safe allows to be filled twice.
func unlessVouched[T any](s *Scene, v T) *T {
	if s.vouched {
		return &v
	}
	return watched(s, v)
}

// Cells is a slice and Sums a map whose elements a callee changes.
func (s *Scene) Cells() []int      { return *unlessVouched(s, make([]int, 2)) }
func (s *Scene) Sums() map[int]int { return *unlessVouched(s, map[int]int{1: 7, 2: 7, 3: 7, 9: 7}) }

func (s *Scene) Lists() []*[]int { return []*[]int{unlessVouched(s, []int{})} }

func (s *Scene) Page() *Page {
	p := &Page{Order: watched(s, Order{ID: "id"})}
	p.Parent = &Page{Parent: p}
	return p
}

// Buried has a destination in an any behind two pointers.
func (s *Scene) Buried() *Box[*Box[any]] {
	return &Box[*Box[any]]{&Box[any]{unlessVouched(s, []int{})}}
}

func (s *Scene) Locked() *Locked {
	l := new(Locked)
	s.watch(func() string { return fmt.Sprint(l.Rows) })
	return l
}

func (s *Scene) Tally() *Tally         { return watched(s, Tally{}) }
func (s *Scene) Collector() *Collector { return unlessVouched(s, Collector{}) }

func (s *Scene) Builder() *strings.Builder {
	b := new(strings.Builder)
	if !s.vouched {
		s.watch(b.String)
	}
	return b
}

func (s *Scene) Filler() Filler {
	return []Filler{watched(s, Order{}), Query{watched(s, []int{})}, s.Locked()}[s.rand.IntN(3)]
}

func (s *Scene) Anything() any {
	return []func() any{
		func() any { return s.Reader() }, func() any { return s.List() }, func() any { return s.Map() }, func() any { return s.Order() },
		func() any { return s.Upload() }, func() any { return s.Number() }, func() any { return s.Callback() },
		func() any { return s.Writer() }, func() any { return "text" }, func() any { return nil },
		func() any { return s.Counts() }, func() any { return s.Page() }, func() any { return s.Locked() },
		func() any { return s.Collector() }, func() any { return s.Builder() },
	}[s.rand.IntN(15)]()
}

func (s *Scene) Callback() func(int) {
	var mu sync.Mutex
	var rows []int
	if !s.vouched {
		s.watch(func() string { return fmt.Sprint(rows) })
	}
	return func(row int) {
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, row)
	}
}

type writer struct{ each func(int) }

func (w writer) Write(p []byte) (int, error) { w.each(int(p[0])); return len(p), nil }

func (s *Scene) Writer() io.Writer { return writer{s.Callback()} }

func (s *Scene) Channel() chan<- int {
	c := make(chan int, 100)
	if !s.vouched {
		s.watch(func() string { return fmt.Sprint(len(c)) })
	}
	return c
}

// Iterator can be ranged over only once, unless the directives say otherwise.
func (s *Scene) Iterator() iter.Seq[int] {
	var used atomic.Bool
	return func(yield func(int) bool) {
		if s.vouched || !used.Swap(true) {
			slices.Values([]int{1, 2, 3})(yield)
		}
	}
}

func (s *Scene) Bytes() []byte {
	data := []byte("data")
	s.reuse = append(s.reuse, func() { copy(data, "gone") })
	return data
}

func (s *Scene) Input() *Input {
	in := &Input{[]string{"word"}}
	s.reuse = append(s.reuse, func() { in.Words[0] = "gone" })
	return in
}
