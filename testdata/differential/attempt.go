package differential

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"time"
)

type fault int

const (
	none      fault = iota
	early           // fails before it touches anything
	midway          // fails with half of each argument used, and rubbish in destinations
	lostReply       // does everything, and fails
	straggles       // fails at once, and leaves goroutines that go on using the arguments
	slow            // does everything, late, whatever its context says
	numFaults
)

var errReset = errors.New("connection reset")

// Backend gives each attempt the next of its faults.
type Backend struct {
	mu       sync.Mutex
	faults   []fault
	attempts int
	// whole has what each attempt saw that used all its arguments and met no error.
	whole []string
	// short has each body that ended early with no error to say so.
	short []string
}

// Attempt is one use of a method's arguments.
type Attempt struct {
	backend *Backend
	fault   fault
	saw     strings.Builder
	err     error
}

func (b *Backend) Serve(_ context.Context, use func(*Attempt)) (string, error) {
	a := &Attempt{backend: b}
	b.mu.Lock()
	if b.attempts < len(b.faults) {
		a.fault = b.faults[b.attempts]
	}
	b.attempts++
	b.mu.Unlock()

	if a.fault == slow {
		time.Sleep(300 * time.Millisecond)
	}
	if a.fault != early {
		use(a)
	}
	if a.err == nil && a.finishes() {
		b.note(&b.whole, a.saw.String())
	}
	if a.fault != none && a.fault != slow {
		return "", errReset
	}
	return a.saw.String(), a.err
}

func (b *Backend) note(list *[]string, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*list = append(*list, text)
}

func (a *Attempt) finishes() bool { return a.fault == none || a.fault == lostReply || a.fault == slow }

func (a *Attempt) See(v any) { fmt.Fprint(&a.saw, v, ";") }

// read takes n bytes, one at a time.
func (b *Backend) read(r io.Reader, n int, pace time.Duration) (string, error) {
	got := make([]byte, n)
	for i := range got {
		time.Sleep(pace)
		if _, err := io.ReadFull(r, got[i:i+1]); err == io.EOF {
			b.note(&b.short, string(got[:i]))
			return "", err
		} else if err != nil {
			return "", err
		}
	}
	if !strings.HasPrefix(content[2:], string(got)) {
		b.note(&b.short, string(got))
	}
	return string(got), nil
}

// Read takes a function, so that a goroutine left behind picks its reader out of a struct late.
func (a *Attempt) Read(r func() io.Reader) {
	switch {
	case a.fault == straggles:
		go func() {
			time.Sleep(time.Millisecond)
			_, _ = a.backend.read(r(), 6, time.Millisecond)
		}()
	case a.finishes():
		a.ReadNow(r(), 8)
	default:
		a.ReadNow(r(), 3)
	}
}

// ReadNow is done with the reader when it returns.
func (a *Attempt) ReadNow(r io.Reader, n int) {
	got, err := a.backend.read(r, n, 2*time.Millisecond)
	a.err = errors.Join(a.err, err)
	a.See(got)
}

func (a *Attempt) Reader(r io.Reader) { a.Read(func() io.Reader { return r }) }

func (a *Attempt) ReadAndClose(r io.ReadCloser) {
	a.Reader(r)
	_ = r.Close()
}

func (a *Attempt) Upload(u *Upload) {
	a.See(u.Name)
	a.Read(func() io.Reader { return u.Body })
}

func (a *Attempt) UploadAndCount(u *Upload) {
	a.Upload(u)
	u.Sent += len(a.rows())
}

func (a *Attempt) rows() []int {
	if a.finishes() {
		return []int{1, 2, 3}
	}
	return []int{1, 9}
}

func (a *Attempt) List(into *[]int) {
	if a.fault == straggles {
		*into = (*into)[:0] // As encoding/json does. What follows overwrites the caller's elements.
	}
	*into = append(*into, a.rows()...)
}

func (a *Attempt) Map(into *map[int]int) {
	if *into == nil {
		*into = map[int]int{}
	}
	for _, row := range a.rows() {
		(*into)[row]++
	}
}

func (a *Attempt) Order(into *Order) {
	into.Items = append(into.Items, a.rows()...)
	if a.fault != straggles {
		a.Number(&into.Total)
		a.Map(&into.Seen)
	}
}

func (a *Attempt) Number(n *int) { *n += len(a.rows()) }

func (a *Attempt) Counts(counts map[int]int) { a.Map(&counts) }

func (a *Attempt) Fill(f Filler) { f.Fill(a.rows()) }

// Each is done with its function when it returns.
func (a *Attempt) Each(take func(int)) {
	for _, row := range a.rows() {
		take(row)
	}
}

func (a *Attempt) Add(to Adder) { a.Each(func(row int) { to.Add(row) }) }

func (a *Attempt) Build(b *strings.Builder) { fmt.Fprint(b, a.rows()) }

func (a *Attempt) Callback(each func(int)) {
	if a.fault == straggles {
		go func() {
			time.Sleep(time.Millisecond)
			each(9)
		}()
		return
	}
	a.Each(each)
}

func (a *Attempt) Writer(w io.Writer) {
	a.Callback(func(row int) { _, _ = w.Write([]byte{byte(row)}) })
}

func (a *Attempt) Channel(c chan<- int) { a.Callback(func(row int) { c <- row }) }

func (a *Attempt) Iterator(seq iter.Seq[int]) {
	for row := range seq {
		a.See(row)
	}
}

func (a *Attempt) Anything(values ...any) {
	for _, v := range values {
		switch v := v.(type) {
		case io.Reader:
			a.Reader(v)
		case *[]int:
			a.List(v)
		case *map[int]int:
			a.Map(v)
		case *Order:
			a.Order(v)
		case *Upload:
			a.UploadAndCount(v)
		case *int:
			a.Number(v)
		case map[int]int:
			a.Counts(v)
		case []int:
			a.Number(&v[0])
		case *Page:
			a.Fill(v.Order)
		case *Locked:
			a.Fill(v)
		case Adder:
			a.Add(v)
		case *strings.Builder:
			a.Build(v)
		case func(int):
			a.Callback(v)
		case io.Writer:
			a.Writer(v)
		default:
			a.See(v)
		}
	}
}
