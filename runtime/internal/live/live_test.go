package live_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/live"
)

type tree struct {
	Children []*tree
	Made     time.Time
	Problem  error
}

type message struct {
	Kind interface{ isKind() } `protobuf_oneof:"kind"`
}

type pair[A, B any] struct {
	live.Results
	First  A
	Second B
}

func TestLivenessOfTypes(t *testing.T) {
	for want, pointers := range map[live.Liveness][]any{
		live.Plain: {
			new(int), new([]byte), new(struct{}), new(*tree), new(map[string]any), new(*url.URL), new(http.Header), new(*big.Int),
			new(json.RawMessage), new(*bytes.Buffer), new(sql.NullString), new(net.IP), new(pair[int, string]), new(*message),
		},
		live.Maybe: {new(any), new(sql.Result), new(os.FileInfo), new(pair[int, any]), new(struct{ Less func(a, b int) bool }), new([]os.FileInfo)},
		live.Live: {
			new(*http.Response), new(*sql.Rows), new(*sql.Row), new(*sql.Tx), new(*sql.Conn), new(io.Reader), new(io.Writer), new(net.Conn),
			new(*os.File), new(*bufio.Scanner), new(*json.Decoder), new(<-chan int), new(iter.Seq[int]), new(iter.Seq2[int, error]),
			new(context.CancelFunc), new(interface{ Recv() (int, error) }), new(interface{ Next(context.Context) bool }),
			new(struct{ rows *sql.Rows }), new([]struct{ Items iter.Seq[int] }), new(map[string]io.Reader), new(pair[int, io.Reader]),
		},
	} {
		for _, pointer := range pointers {
			typ := reflect.TypeOf(pointer).Elem()
			if got := live.Of(typ).Liveness; got != want {
				t.Errorf("%v has liveness %d, want %d", typ, got, want)
			}
			if shape := live.Of(typ); shape.InUse(pointer) {
				t.Errorf("a zero %v is in use", typ)
			} else {
				shape.Close(pointer, nil)
			}
		}
	}
}

// A resource notes its name when it is released.
type resource struct {
	name string
	log  *[]string
}

func (r *resource) release() { *r.log = append(*r.log, r.name) }

type (
	client      struct{ resource }
	stream      struct{ client }
	quietRows   struct{ resource }
	transaction struct{ resource }
	row         struct{ resource }
	seekable    struct {
		stream
		io.Seeker
	}
)

func (c *client) Close() error           { c.release(); return nil }
func (*stream) Read([]byte) (int, error) { return 0, io.EOF }
func (*quietRows) Next() bool            { return false }
func (r *quietRows) Close()              { r.release() }
func (x *transaction) Rollback() error   { x.release(); return nil }
func (*transaction) Commit() error       { return nil }
func (r *row) Scan(...any) error         { r.release(); return nil }
func (*row) Err() error                  { return nil }

func shapeAt(pointer any) *live.Shape { return live.Of(reflect.TypeOf(pointer).Elem()) }

func TestCloseReleasesWhatTheResultOwns(t *testing.T) {
	var log []string
	named := func(name string) resource { return resource{name, &log} }
	body := func(name string) *stream { return &stream{client{named(name)}} }
	type page struct {
		Client *client
		Rows   *quietRows
		Tx     *transaction
	}
	for _, test := range []struct {
		want    string
		pointer any
	}{
		{"client", new(&client{named("client")})},
		{"row", new(&row{named("row")})},
		{"response", new(&http.Response{Body: body("response"), Request: &http.Request{Body: body("request")}})},
		{"rows tx", &page{&client{named("shared")}, &quietRows{named("rows")}, &transaction{named("tx")}}},
		{"a b", &pair[io.Reader, any]{First: body("a"), Second: body("b")}},
		{"a b", &[]*http.Response{{Body: body("a")}, nil, {Body: body("b")}}},
		{"whole", &pair[io.Closer, io.Closer]{First: &struct{ io.Closer }{}, Second: body("whole")}},
		{"", new(io.ReadCloser((*stream)(nil)))},
	} {
		log = nil
		shapeAt(test.pointer).Close(test.pointer, nil)
		if got := strings.Join(log, " "); got != test.want {
			t.Errorf("closing a %T released %q, want %q", test.pointer, got, test.want)
		}
	}
}

func TestOnCloseWrapsOnlyWhatLosesNothingByIt(t *testing.T) {
	var log []string
	body := stream{client{resource{"body", &log}}}
	release := func() { log = append(log, "context") }
	for _, test := range []struct {
		body io.ReadCloser
		want string
	}{{&body, "body context"}, {&seekable{stream: body}, "body"}, {http.NoBody, ""}} {
		log = nil
		resp := &http.Response{Body: test.body, Request: new(http.Request)}
		shapeAt(&resp).OnClose(&resp, release)
		_ = resp.Body.Close()
		if got := strings.Join(log, " "); got != test.want || test.want != "body context" && resp.Body != test.body {
			t.Errorf("a %T became a %T and released %q, want %q", test.body, resp.Body, got, test.want)
		}
	}

	withChannel := pair[io.ReadCloser, chan int]{First: &body, Second: make(chan int)}
	shapeAt(&withChannel).OnClose(&withChannel, release)
	twoBodies := pair[io.ReadCloser, io.ReadCloser]{First: &body, Second: &body}
	shapeAt(&twoBodies).OnClose(&twoBodies, release)
	if withChannel.First != &body || twoBodies.First != &body || twoBodies.Second != &body {
		t.Error("closing one result would end the context of another")
	}
}

type (
	watcher interface {
		Events() <-chan int
		Stop()
	}
	feed       struct{ events chan int }
	deployment struct{ resource }
	sized      struct{ stream }
	Exported   struct{ stream }
	ring       struct {
		Next *ring
		Info any
	}
)

func (f *feed) Events() <-chan int    { return f.events }
func (*feed) Stop()                   {}
func (d *deployment) Rollback() error { d.release(); return nil }
func (*sized) Size() int              { return 0 }

func TestValuesDecideWhereTypesCannot(t *testing.T) {
	type envelope struct {
		Payload any
		Pull    func() int
	}
	cyclic := &ring{Info: 1}
	cyclic.Next = cyclic
	for _, test := range []struct {
		pointer       any
		inUse, stream bool
	}{
		{new(watcher(&feed{})), true, true},
		{&[]watcher{&feed{}}, true, true},
		{&envelope{Payload: &feed{}}, true, true},
		{&envelope{Pull: func() int { return 0 }}, true, false},
		{&envelope{Payload: map[string]any{"a": 1}}, false, false},
		{&cyclic, false, false},
	} {
		shape := shapeAt(test.pointer)
		if inUse, stream := shape.InUse(test.pointer), shape.HoldsStream(test.pointer); inUse != test.inUse || stream != test.stream {
			t.Errorf("a %T: in use %v, holds a stream %v", test.pointer, inUse, stream)
		}
		shape.Close(test.pointer, nil)
	}
}

type noDriver struct{ driver.Connector }

func (noDriver) Connect(context.Context) (driver.Conn, error) { return nil, io.EOF }

func TestCloseFindsEveryStreamAndNothingElse(t *testing.T) {
	var log []string
	body := func(name string) *stream { return &stream{client{resource{name, &log}}} }
	result := struct {
		Log         io.ReadCloser
		Response    *http.Response
		Deployments []*deployment
	}{body("log"), &http.Response{Body: body("response")}, []*deployment{{resource{"deployment", &log}}}}
	shapeAt(&result).Close(&result, nil)
	if got := strings.Join(log, " "); got != "log response" {
		t.Errorf("released %q", got)
	}

	db := sql.OpenDB(noDriver{})
	defer db.Close()
	shapeAt(&db).Close(&db, nil)
	if err := db.Ping(); !errors.Is(err, io.EOF) {
		t.Errorf("the shared pool gave %v", err)
	}
}

func TestOnCloseHidesNoTypeOrMethod(t *testing.T) {
	for _, body := range []io.ReadCloser{new(sized), new(Exported)} {
		held := body
		if shapeAt(&held).OnClose(&held, func() {}); held != body {
			t.Errorf("a %T became a %T", body, held)
		}
	}
}

type web map[int]fmt.Stringer

func (web) String() string { return "" }

// Each of these takes hours if it is searched path by path, or stream against stream.
func TestLargeAndCyclicValuesAreSearchedOnce(t *testing.T) {
	var log []string
	tangle := web{}
	for i := range 2000 {
		tangle[i] = tangle
	}
	if shapeAt(&tangle).HoldsStream(&tangle) {
		t.Error("a map of itself holds a stream")
	}
	shapeAt(&tangle).Close(&tangle, nil)

	all := make([]*stream, 100_000)
	for i := range all {
		all[i] = &stream{client{resource{strconv.Itoa(i), &log}}}
	}
	kept := all[1:]
	shapeAt(&all).Close(&all, shapeAt(&kept).Holdings(&kept))
	if got := strings.Join(log, " "); got != "0" {
		t.Errorf("released %.40q", got)
	}
}

type taggedStream struct {
	*stream
	tags []string
}

func TestCloseFollowsPromotedFieldsAndStopsAtLocks(t *testing.T) {
	var log []string
	body := func(name string) *stream { return &stream{client{resource{name, &log}}} }
	type (
		base   struct{ Body io.Reader }
		absent struct{ Trailer io.Reader }
		shared struct {
			sync.Mutex
			Open []io.Reader
		}
		result struct {
			base
			*absent
			Tagged io.Reader
			Pool   *shared
			hidden io.Reader
		}
	)
	lost := result{base{body("promoted")}, nil, taggedStream{body("tagged"), []string{"a"}}, &shared{Open: []io.Reader{body("shared")}}, body("hidden")}
	won := result{Tagged: taggedStream{body("winner"), nil}}
	shapeAt(&lost).Close(&lost, shapeAt(&won).Holdings(&won))
	if got := strings.Join(log, " "); got != "tagged promoted" {
		t.Errorf("released %q", got)
	}
}
