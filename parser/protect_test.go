package parser_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser"
	"github.com/resilgen/resilgen/testdata/gentest"
)

// conditionOf returns the onlyIf of a method's retry.
func conditionOf(m *parser.Method) string {
	if m.Guard != nil {
		for _, p := range m.Guard.Policies {
			if p.Kind == settings.Retry {
				return p.Values.Text(settings.OnlyIfKey)
			}
		}
	}
	return "no retry"
}

func TestWhichMethodsPlainlyRead(t *testing.T) {
	const data, number, nothing = "(id string) (*Row, error)", "(id string) (int64, error)", "(id string) error"
	cases := []struct {
		reads            bool
		signature, names string
	}{
		{true, data, `Get get GetURL GetOrder ListPosts Get2 list_users FindByNameAndAge BatchGetItem MGet LookUp HeadObject IsAdmin GetÉtat
			Load LoadUser ShowPetByID FetchSBOM SearchVectors`},
		{false, data, `Put Charge Getaway Listen Issue Hash Batch M GetOrCreate FindOneAndUpdate LoadOrStore GetAndFrobnicate GetDel GetEx GetSet
			GetUserForUpdate FindByIDAndDelete get_and_set BatchWriteItem Query CheckOut UserGet FetchDequeue FindByIDAndDisable
			GetNextID FetchNext PingHook`},
		{true, number, `Count CountUsers CountOpenOrdersByOwner CountByOwner CountAll GetBalance`},
		{false, number, `CountVisit CountAccess LoadData ViewPage`},
		{true, nothing, `Get Exists HeadBucket Stat Ping PingContext`},
		{false, nothing, `LoadData CountVisit CountVisits ReadNotification ListItem FetchOrigin ShowAd ViewPage PingHook`},
		{true, "() error", `Ping PingDatabase`},
		{true, "(id string, into *Row) error", `Read ListPosts FetchUser`},
		{false, "(rows []Row) (*Row, error)", `Load LoadData`},
		{false, "(visit *Row) error", `CountVisit LoadData`},
	}
	source := "type Row struct{ ID string }\n"
	for i, c := range cases {
		source += fmt.Sprintf("//resil:protect\ntype T%d interface {\n", i)
		for name := range strings.FieldsSeq(c.names) {
			source += name + c.signature + "\n"
		}
		source += "}\n"
	}
	wrapped := load(t, source)
	for i, c := range cases {
		for _, m := range wrapped[i].Methods {
			if reads := conditionOf(m) == ""; reads != c.reads {
				t.Errorf("that %s%s reads is %v", m.Name, c.signature, reads)
			}
		}
	}
}

func TestAWriteIsRepeatedOnlyIfItIsKnownToMakeOneRequest(t *testing.T) {
	const post = `req, err := http.NewRequestWithContext(ctx, "POST", s.url("a"), bytes.NewReader([]byte(strings.ToLower("A"))))
		if err != nil { return errors.New(err.Error()) }
		req.Header.Set("a", fmt.Sprint(len("a"), kind(1)))
		resp, err := s.client.Do(req)
		if err != nil { return fmt.Errorf("post: %w", err) }
		defer resp.Body.Close()
		return json.NewDecoder(resp.Body).Decode(new(int))`
	const timed = "ctx, cancel := context.WithTimeout(ctx, 1); defer cancel(); if ctx.Err() != nil { return ctx.Err() }\n"
	const dial = `_, err := s.dialer.DialContext(ctx, "tcp", "shop:1");`
	const do = "\n_, err := s.client.Do(req); return err"
	const then = "\nreturn s.send(ctx)"
	cases := []struct{ want, body string }{
		{settings.NeverSent, post},
		{settings.NeverSent, `s.mu.Lock(); defer s.mu.Unlock(); s.calls.Add(1); s.log.Info("a"); slog.Info("a")` + then},
		{settings.NeverSent, `var b bytes.Buffer; fmt.Fprint(&b, 1); json.NewEncoder(&b).Encode(1); for range 3 { b.WriteByte(1) }` + then},
		{settings.NeverSent, timed + post},
		{settings.NeverSent, timed + then},
		{settings.NeverSent, `_, err := new(net.Dialer).DialContext(ctx, "tcp", "shop:1"); return err`},
		{settings.NeverSent, `conn, err := s.open(ctx); defer conn.Close(); return err`},
		{settings.NeverSent, `conn, err := s.open(ctx); conn.Write(nil); return err`},
		{settings.Refused, `return s.db.QueryRowContext(ctx, "").Scan()`},
		{settings.Refused, timed + `return s.next.Place(ctx)`},
		{settings.NeverSent, `return nil`},
		{settings.NeverSent, `var conn net.Conn; var err error; conn, err = s.dialer.DialContext(ctx, "", ""); conn.Write(nil); return err`},
		{settings.NeverSent, strings.Replace(post, "req.Header", "req = req.WithContext(ctx); req.Header", 1)},
		{settings.Refused, `var conn net.Conn; conn = s.conn; conn.Write(nil)` + then},
		{settings.NeverSent, dial + `if err != nil { return err }; s.journal.add()` + then},
		{settings.Refused, dial + `s.journal.add(); return err`},
		{settings.Refused, dial + `if err != nil { s.journal.add(); return err }` + then},
		{settings.Refused, dial + `if err != nil { slog.Info("a") }; s.journal.add(); return err`},
		{settings.Refused, `defer s.journal.add();` + dial + `if err != nil { return err }` + then},
		{settings.Refused, `ctx = context.Background();` + dial + `if err != nil { return err }` + then},
		{settings.Refused, timed + `s.db.ExecContext(ctx, "")` + then},
		{settings.Refused, `s.current.Load().ExecContext(ctx, "")` + then},
		{settings.Refused, `os.WriteFile("a", nil, 0o600)` + then},
		{settings.Refused, `os.WriteFile("a", nil, 0o600); ` + post},
		{settings.Refused, `s.conn.Write(nil)` + then},
		{settings.Refused, `c := s.conn; c.Write(nil)` + then},
		{settings.Refused, `s.connection().Write(nil)` + then},
		{settings.Refused, `fmt.Fprintln(s.conn)` + then},
		{settings.Refused, `json.NewEncoder(s.conn).Encode(1)` + then},
		{settings.Refused, `s.db.Exec("")` + then},
		{settings.Refused, `s.db.ExecContext(context.WithoutVoid(ctx), "")` + then},
		{settings.Refused, `s.journal.add()` + then},
		{settings.Refused, `s.hook()` + then},
		{settings.Refused, `s.jobs <- 1` + then},
		{settings.Refused, `defer func() { os.Remove("a") }()` + then},
		{settings.Refused, `return both(ctx, s)`},
		{settings.Refused, `return s.again(ctx)`},
		{settings.Refused, `for range 2 { if err := s.send(ctx); err != nil { return err } }; return nil`},
		{settings.NeverSent, `s.Lock(); defer s.Unlock(); s.n++; total.Add(1); time.Sleep(1); return s.errs[0]`},
		{settings.NeverSent, `s.Mutex.Lock(); atomic.AddInt32(new(int32), 1); select { case <-ctx.Done(): case <-time.After(1): }; return ctx.Err()`},
		{settings.Refused, `_, err := s.client.Get("a"); return err`},
		{settings.Refused, `_, err := http.Head("a"); return err`},
		{settings.NeverSent, `conn, err := net.Dial("tcp", "shop:1"); conn.Close(); return err`},
		{settings.NeverSent, `req, _ := http.NewRequest("POST", "a", nil); req = req.WithContext(ctx)` + do},
		{settings.NeverSent, `req, _ := http.NewRequest("POST", "a", nil); _, err := http.DefaultClient.Do(req.WithContext(ctx)); return err`},
		{settings.NeverSent, `req, _ := s.request(ctx); req.Header.Set("a", "b")` + do},
		{settings.NeverSent, `req, _ := s.request(ctx); resp, err := s.do(req); resp.Body.Close(); return err`},
		{settings.NeverSent, `req, _ := s.request(ctx); _, err := shared.Do(req); return err`},
		{settings.Refused, `req, _ := http.NewRequest("POST", "a", nil)` + do},
		{settings.Refused, `req, _ := http.NewRequest("POST", "a", nil); _, err := s.do(req); return err`},
		{settings.Refused, `req, _ := s.request(context.Background())` + do},
		{settings.Refused, `req, _ := s.blindRequest(ctx)` + do},
		{settings.Refused, `req, _ := s.request(ctx); req = req.WithContext(context.TODO())` + do},
		{settings.Refused, `ctx = context.Background(); req, _ := s.request(ctx)` + do},
		{settings.Refused, `req, _ := s.request(ctx); req.Write(s.conn)` + do},
		{settings.Refused, `req, _ := s.request(ctx); _, err := s.client.Transport.RoundTrip(req); return err`},
		{settings.Refused, `_, err := s.client.Post("a", "", nil); return err`},
		{settings.Refused, `return smtp.SendMail("a", nil, "b", nil, nil)`},
		{settings.Refused, `return s.place(ctx)`},
		{settings.Refused, `return send(s, ctx)`},
		{settings.Refused, `s.once.Do(s.journal.add)` + then},
		{settings.Refused, `encoder.Encode(1)` + then},
		{settings.Refused, `new(bytes.Buffer).WriteTo(s.conn)` + then},
		{settings.Refused, `again: if s.send(ctx) == nil { goto again }; return nil`},
		{settings.NeverSent, `req, _ := s.request(ctx); resp, err := s.client.Do(req); if err != nil { return err }
			defer func() { io.Copy(io.Discard, io.LimitReader(resp.Body, 1)); resp.Body.Close() }(); return resilhttp.Check(resp)`},
		{settings.NeverSent, `client := s.client; if client == nil { client = http.DefaultClient }; req, _ := s.request(ctx); _, err := client.Do(req); return err`},
		{settings.NeverSent, `url := s.url("a"); { url := []byte(url); json.Valid(url) }; for range s.seen { s.calls.Add(1) }` + then},
		{settings.Refused, `go s.send(ctx); return s.errs[0]`},
		{settings.Refused, `defer s.send(ctx)` + then},
		{settings.Refused, `add := s.journal.add; add()` + then},
		{settings.Refused, `audit.add(); { audit := strings.ToLower("A"); _ = audit }` + then},
		{settings.Refused, `os.Remove("a"); os := new(bytes.Buffer); os.Reset()` + then},
		{settings.Refused, `fmt.Fprint(sink, 1); sink = new(bytes.Buffer)` + then},
		{settings.Refused, `fmt.Fprint(sink, 1)` + then},
		{settings.Refused, `var w io.Writer; json.Unmarshal(nil, &w); if w == nil { w = io.Discard }; fmt.Fprint(w)` + then},
		{settings.Refused, `w := io.Discard; w = s.conn; fmt.Fprint(w)` + then},
		{settings.Refused, `type kind = journal; new(kind).add()` + then},
		{settings.Refused, `fmt := s.journal; fmt.add()` + then},
		{settings.Refused, `Remove("a")` + then},
		{settings.Refused, `s.journals[0].add()` + then},
		{settings.Refused, `s.boxed.value.add()` + then},
		{settings.Refused, `s.plain.add()` + then},
		{settings.Refused, `base64.NewEncoder(base64.StdEncoding, s.conn).Write(nil)` + then},
		{settings.Refused, `strings.NewReplacer().WriteString(s.conn, "a")` + then},
		{settings.Refused, `s.encoder.Encode(1)` + then},
		{settings.Refused, `io.Copy(s.conn, strings.NewReader("a"))` + then},
		{settings.Refused, `io.Copy(new(bytes.Buffer), s.conn)` + then},
		{settings.Refused, `io.ReadAll(s.journal.file)` + then},
		{settings.Refused, `json.NewDecoder(s.conn).Decode(new(int))` + then},
		{settings.Refused, `filepath.WalkDir("a", s.visit)` + then},
		{settings.Refused, `new(sync.Map).Range(s.flush)` + then},
		{settings.Refused, `slices.Collect(s.drain)` + then},
		{settings.Refused, `for range s.drain {}` + then},
		{settings.Refused, `for range s.pending {}` + then},
		{settings.Refused, `for range s.jobs {}` + then},
		{settings.Refused, `s.n = <-s.jobs` + then},
		{settings.Refused, `s.ready.Signal(); s.ready.Wait(); return s.errs[0]`},
		{settings.Refused, `if j, ok := errors.AsType[*journal](nil); ok { j.add() }` + then},
		{settings.Refused, `var resp *http.Response; for resp == nil { resp, _ = s.client.Do(resp.Request) }; return nil`},
		{settings.NeverSent, strings.Repeat("ctx = context.WithValue(ctx, 1, 1)\n", 40) + then},
		{settings.NeverSent, "var list []int\n" + strings.Repeat("list = append(list, 1)\n", 40) + "list[0]++" + then},
		{settings.Refused, "var list []string\n" + strings.Repeat("list = append(list, `a`)\n", 40) + "list = s.seen; list[0] += `a`" + then},
		{settings.Refused, `tx, _ := s.db.Begin(); _, err := tx.ExecContext(ctx, ""); return err`},
	}
	for _, change := range []string{
		`s.n -= 5`, `s.n++`, `s.n--`, `s.n = 0`, `total.Add(1)`, `s.calls.Add(2)`, `s.calls.Store(0)`, `audit = nil`, `s.seen = nil`, `s.seen[0] = "a"`,
		`p := &s.n; *p++`, `seen := s.seen; seen[0] = "a"`, `seen := []string{}; seen = s.seen[1:]; seen[0] = "a"`, `*s = Shop{}`,
		`for _, j := range s.journals { j.file = nil }`, `for s.n = range 3 {}`, `defer func() { s.n-- }()`, `go func() { s.n-- }()`, `s.debit()`,
		`m := muted{s.journal}; m.file = nil`, `b := box[*journal]{s.journal}; b.value.file = nil`, `s.counted[0].n++`, `<-s.jobs`,
		`delete(s.stock, "a")`, `clear(s.stock)`, `copy(s.seen, s.seen[1:])`, `close(s.jobs)`, `slices.Reverse(s.seen)`, `maps.Copy(s.stock, s.stock)`,
		`requests := "a"; s.stock[requests]++`, `s.buffer.WriteByte(1)`, `s.buffer.Next(1)`, `b := &s.buffer; b.Reset()`, `s.scratch().Reset()`,
		`reset := s.buffer.Reset; reset()`, `s.buffer.Bytes()[0]++`, `fmt.Fprint(&s.buffer, 1)`, `io.ReadAll(&s.buffer)`, `json.NewEncoder(&s.buffer).Encode(1)`,
		`s.header.Add("a", "b")`, `h := s.header; h.Add("a", "b")`, `s.index.LoadOrStore(1, 1)`, `atomic.AddInt64(&s.balance, -5)`, `s.current.Swap(nil)`,
		`json.Unmarshal(nil, &s.n)`, `fmt.Sscan("1", &s.n)`, `s.sum.Add(s.sum, s.sum)`, `s.once.Do(func() {})`,
		`rest := append(s.seen[:0], s.seen[1:]...); _ = rest`, `kept := s.seen[:0]; for _, a := range s.seen { kept = append(kept, a) }`, `(delete)(s.stock, "a")`,
		`req, _ := s.request(ctx); req.Header = s.header; sign(req)`, `req, _ := s.request(ctx); req.URL = s.base; req.URL.Path += "/a"`,
		`req := &http.Request{Header: s.header}; sign(req)`, `sign(s.template)`, `sign(s.template.WithContext(ctx))`, `s.lastRequest().Header.Add("a", "b")`,
		`http.NewRequestWithContext(ctx, "POST", "a", s.journal.file)`, `upload(ctx, s.conn)`, `req, _ := s.request(ctx); req.Body = s.conn`,
		`http.Header(s.header).Add("a", "b")`, `s.header.Values("a")[0] += "b"`, `bytes.TrimSpace(s.data)[0]++`, `json.Compact(&s.buffer, nil)`,
		`w := struct{ *Shop }{s}; w.n--`, `type outer struct{ *Shop }; w := &outer{s}; w.n--`, `w := buffered{&s.buffer}; w.Reset()`,
		`var p *Shop; s.into(&p); p.n--`, `pp := &s; p := *pp; p.n--`, `o := s.order; o.last.quantity--`, `fill(&s.order)`, `same(&s.order).line.quantity--`,
		`if !s.mu.TryLock() { return nil }`, `if !s.timer.Stop() { return nil }`, `<-s.timer.C`, `defer s.cancel()`, `defer s.pool.Put(s.journal)`,
		`s.attempts["a"]++`, `s.order.attempts++`, `s.order.note()`, `s.pendingRequests++`,
		`defer s.mu.Unlock()`, `s.mu.Lock()`, `s.Lock(); s.mu.Unlock()`, `new(big.Int).DivMod(s.sum, big.NewInt(2), s.sum)`, `s.template.Clone(ctx)`,
		`m := s.stock; json.Unmarshal(nil, &m)`, `var code string; fmt.Scanln(&code)`,
		`_ = form{File: &s.buffer}`, `_ = form{s.source, ""}`, `var f form; f.File = s.journal.file`, `f := s.form; _ = f`, `_ = &s.form`, `_ = s.form.File`,
		`_ = s.forms[0]`, `_ = s.named["a"]`, `for _, f := range s.backlog { _ = f }`, `_ = s.next1()`, `_ = spool`, `_ = lines`, `_ = os.Stdin`,
		`j := s.journal; _ = form{j.file, ""}`, `_ = s.text`, `_ = s.nested`, `_ = s.own`, `v, _ := s.index.Load(1); _ = form{v.(io.Reader), ""}`,
		`_ = s.reply.Body`, `_ = s.template.Body`, `r := s.reply; _ = r.Body`, `_ = s.latest.Load()`, `_ = s.job.Load().body`, `_ = s.held.Load().body`, `_ = s.unnamed.body`,
		`_ = s.slot.value`, `_ = s.pair.second`, `_ = s.queue[0].body`, `for _, j := range s.queue { _ = j.body }`, `_ = sample`, `_ = greeting`,
		`switch v := s.anything.(type) { case string: case io.Reader: _ = v }`,
		`v, _ := s.index.Load(1); j := v.(*job); _ = j.body`, `_ = s.anything.(job).body`, `_ = s.anything.(*form).File`, `_ = s.replies[0].reply.Body`,
		`_ = s.embedding.value`, `_ = s.aliased.value`, `_ = s.defined.value`, `_ = s.visible.Value`, `_ = s.visible.Value.Body`,
		`_ = ctx.Value(1).(*web).Request`, `m := s.message; _ = m.Body`,
		`type file interface{ io.Reader }; _ = s.source.(file)`, `type part struct{ Body io.Reader }; switch ctx.Value(1).(type) { case *part: }`,
		`_ = s.extras["a"].(io.Reader)`, `_ = s.literal`, `_ = opened`, `_ = wrapped`, `_ = limited`, `_ = second`,
	} {
		cases = append(cases, struct{ want, body string }{settings.Refused, change + then})
	}
	for _, own := range []string{
		`n := s.n; n -= 5`, `m := map[string]int{}; m["a"]++; delete(m, "a")`, `var list []string; list = append(list, "a"); list[0] = "b"`,
		`list := slices.Clone(s.seen); slices.Reverse(list)`, `list := make([]string, 1); copy(list, s.seen)`, `j := &journal{}; j.file = nil`,
		`var j journal; j.file = nil; json.Unmarshal(nil, &j)`, `stamp(journal{})`, `h := s.header.Clone(); h.Add("a", s.header.Get("a"))`,
		`req, _ := s.request(ctx); req.Header["a"] = nil; req.URL.Path = "a"; sign(req)`, `s.numCalls++; s.numCalls += 1; atomic.AddInt64(&s.numCalls, 1)`,
		`s.index.Load(1); atomic.LoadInt64(&s.balance); s.buffer.Len(); new(big.Int).Add(s.sum, s.sum); fmt.Fprint(os.Stderr, 1)`,
		`form := make(url.Values); form.Set("a", "b")`, `u := *s.base; u.Path += "/a"; q := u.Query(); q.Set("a", "b")`, `j := *s.journal; j.file = nil`,
		`var o order; o.line.quantity = 1; fill(&o)`, `o := s.order; o.line.quantity++`, `o := same(new(order)); o.line.quantity++`,
		`var o struct{ id int }; o.id = 1`, `all := append(s.seen, "a"); _ = all`, `t := time.NewTimer(1); defer t.Stop(); <-t.C`,
		`upload(ctx, strings.NewReader("a")); upload(ctx, nil); upload(ctx, http.NoBody)`, `req, _ := s.request(ctx); req.Header = s.header.Clone(); sign(req)`,
		`req, _ := s.request(ctx); sign(req.Clone(ctx))`, `var m map[string]int; json.Unmarshal(nil, &m)`, `s.mu.Lock(); defer func() { s.mu.Unlock() }()`,
		`_ = form{File: bytes.NewReader(s.buffer.Bytes())}`, `var b bytes.Buffer; f := form{File: &b}; _ = f.File; _ = f`, `_ = s.form.Name`,
		`if s.source == nil { return nil }`, `_ = tls.Dialer{Config: s.secure}`, `_ = s.journal; _ = s`, `_ = kept{spool: 1}`,
		`_ = s.reply.StatusCode`, `_ = s.settings.Load().quantity`, `_ = padding`, `switch s.anything.(type) { case string, *line: }`, `switch s.n { case http.StatusOK: }`,
		`_ = s.replies[0].status`, `for _, r := range s.replies { _ = r.status }`, `_ = s.anything.(reply).status`, `_ = address`, `_ = errShort`,
		`var err error; _, _ = err.(*failure)`, `var err error; switch err.(type) { case *failure: }`, `_ = errFailure`, `_ = twice`,
		`_ = s.anything`, `_ = s.empty`, `_ = s.extras["a"]`, `_ = ctx.Value(1)`, `_ = ctx.Value(1).(map[string]any)`, // net/http reads from no any.
	} {
		cases = append(cases, struct{ want, body string }{settings.NeverSent, own + then})
	}
	cases = append(cases, []struct{ want, body string }{
		{settings.NeverSent, `if err := s.send(ctx); err != nil { return err }; s.debit(); return nil`},
		{settings.NeverSent, strings.Replace(post, "new(int)", "&s.n", 1)},
		{settings.Refused, `err := s.send(ctx); s.debit(); return err`},
		{settings.Refused, `if err := s.send(ctx); err != nil { s.debit(); return err }; return nil`},
		{settings.Refused, `err := s.send(ctx); if s.debit(); err != nil { return err }; return nil`},
		{settings.Refused, `err := s.send(ctx); if err == nil { return nil }; s.debit(); return err`},
		{settings.Refused, `if err := s.send(ctx); err != nil { return err }; s.debit()` + then},
		{settings.Refused, `s.seen = append(s.seen, "a"); return s.errs[0]`},
		{settings.Refused, `err := s.errs[0]; s.errs = s.errs[1:]; return fmt.Errorf("place: %w", err)`},
		{settings.Refused, `s.debit(); return errDial`},
		{settings.Refused, `s.debit(); return context.Cause(ctx)`},
		{settings.NeverSent, `var id string; if s.debit(); s.n < 0 { return fmt.Errorf("%s: %w", id, errShort) }; return ctx.Err()`},
	}...)
	source := `import ("bytes"; "context"; "database/sql"; "maps"; "math/big"; "encoding/json"; "errors"; "fmt"; "log/slog"; "net"; "net/http"
			"net/smtp"; "net/url"; "os"; "strings"; "sync"; "sync/atomic"; "time"; "encoding/base64"; "io"; "io/fs"; "iter"; . "os"; "path/filepath"; "slices"
			"bufio"; "crypto/tls"; "net/mail"
			"github.com/resilgen/resilgen/runtime/resilhttp")
		var (audit *journal; sink = io.Discard; errShort = errors.New("short"); errDial = &net.OpError{Op: "dial"})
		type (line struct{ quantity int }; order struct{ line line; last *line; attempts int }; buffered struct{ *bytes.Buffer })
		var (spool io.Reader; lines = bytes.NewBuffer(nil); sample = strings.NewReader("a"); greeting = bytes.NewBufferString("a"); padding = bytes.Repeat(nil, 1))
		type (job struct{ body io.Reader }; held struct{ atomic.Pointer[job] }; pair[A, B any] struct{ first A; second B })
		type (form struct{ File io.Reader; Name string }; forms []*form; nested struct{ Next *nested; Parts forms }; own struct{}; kept struct{ spool int })
		type (reply struct{ reply *http.Response; status int }; failure struct{ Response *http.Response }; empty interface{})
		type (embedding struct{ box[io.Reader] }; aliased = box[io.Reader]; defined box[io.Reader]; public[T any] struct{ Value T }; visible struct{ public[*http.Response] })
		var (opened, _ = os.Open("a"); wrapped = bufio.NewReader(spool); limited = io.LimitReader(spool, 1); first, second = 1, spool; address = os.Getenv("A"))
		var (errFailure = &failure{}; once, twice, third, fourth, fifth = "a", once, once, once, once)
		type web struct{ Request *http.Request }
		func (*web) Error(error) {}
		func (*failure) Error() string { return "" }
		func (own) Read([]byte) (int, error) { return 0, io.EOF }
		func (s *Shop) next1() form { return s.form }
		func (o *order) note() { o.attempts++ }
		func fill(o *order) { o.line.quantity++ }
		func same(o *order) *order { return o }
		func upload(ctx context.Context, body io.Reader) { http.NewRequestWithContext(ctx, "POST", "a", body) }
		func (s *Shop) into(p **Shop) { *p = s }
		func (s *Shop) lastRequest() *http.Request { return s.template }
		func (s *Shop) debit() { s.n -= 5 }
		func (s *Shop) scratch() *bytes.Buffer { return &s.buffer }
		func stamp(j journal) { j.file = nil }
		func sign(req *http.Request) { req.Header.Set("a", "b") }
		type (idle struct{}; journals []*journal; box[idle any] struct{ value idle }; muted struct{ *journal }; plain muted)
		func (idle) add() {}
		func (journals) add() {}
		func (muted) add() {}
		func (s *Shop) visit(string, fs.DirEntry, error) error { s.journal.add(); return nil }
		func (s *Shop) flush(_, _ any) bool { s.journal.add(); return true }
		func (s *Shop) drain(func(int) bool) { s.journal.add() }
		var (total atomic.Int64; shared = &http.Client{}; encoder = json.NewEncoder(os.Stdout); send = (*Shop).send)
		type (kind int; hook func(); journal struct{ file *os.File })
		func (j *journal) add() { j.file.WriteString("a") }
		func both(ctx context.Context, s *Shop) error { s.journal.add(); return s.send(ctx) }

		//resil:protect
		type Shop struct {
			client *http.Client; dialer net.Dialer; db *sql.DB; conn net.Conn; journal *journal; hook hook; jobs chan int
			mu sync.Mutex; calls atomic.Int32; log *slog.Logger; current atomic.Pointer[sql.DB]; next interface{ Place(context.Context) error }
			sync.Mutex; once sync.Once; n int; seen []string; errs []error; place func(context.Context) error
			journals journals; boxed box[*journal]; plain plain; encoder *json.Encoder; pending iter.Seq[int]; ready *sync.Cond
			stock, attempts map[string]int; buffer bytes.Buffer; header http.Header; index sync.Map; balance, numCalls int64; sum *big.Int; counted []*Shop
			base *url.URL; template *http.Request; data []byte; order order; timer *time.Timer; cancel context.CancelFunc; pool sync.Pool; pendingRequests int
			source io.ReadCloser; form form; forms []form; named map[string]io.Reader; backlog forms; text *strings.Reader; nested nested; own own; secure *tls.Config
			reply *http.Response; latest atomic.Pointer[bytes.Buffer]; job atomic.Pointer[job]; held held; unnamed struct{ body io.Reader }; slot box[io.Reader]
			pair pair[int, io.Reader]; queue []job; anything any; settings atomic.Pointer[line]
			replies []reply; embedding embedding; aliased aliased; defined defined; visible visible; literal interface{ io.Reader }; empty empty; extras map[string]any
			message *mail.Message
		}
		func (s *Shop) request(ctx context.Context) (*http.Request, error) {
			req, err := http.NewRequestWithContext(ctx, "POST", "a", nil)
			if err != nil { return nil, err }
			return req, nil
		}
		func (s *Shop) blindRequest(ctx context.Context) (*http.Request, error) { return http.NewRequest("POST", "a", nil) }
		func (s *Shop) do(req *http.Request) (*http.Response, error) { return s.client.Do(req) }
		func (s *Shop) url(path string) string { return "http://shop/" + strings.TrimSpace(path) }
		func (s *Shop) connection() net.Conn { return s.conn }
		func (s *Shop) open(ctx context.Context) (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "tcp", "shop:1") }
		func (s *Shop) again(ctx context.Context) error { return s.again(ctx) }
		func (s *Shop) send(ctx context.Context) error {
			var d net.Dialer
			conn, err := d.DialContext(ctx, "tcp", "shop:1")
			if err != nil { return err }
			defer conn.Close()
			_, err = fmt.Fprintln(conn, "a")
			return err
		}
	`
	for i, c := range cases {
		source += fmt.Sprintf("func (s *Shop) Place%d(ctx context.Context) error {\n%s\n}\n", i, c.body)
	}
	got := map[string]string{}
	for _, m := range load(t, source)[0].Methods {
		got[m.Name] = conditionOf(m)
	}
	for i, c := range cases {
		if have := got[fmt.Sprint("Place", i)]; have != c.want {
			t.Errorf("onlyIf is %q, want %q, for\n%s", have, c.want, c.body)
		}
	}
}

func TestAGenericTypesFieldMayBeAReader(t *testing.T) {
	wrapped := load(t, `import ("context"; "io"; "net")
		//resil:protect
		type Shop[R io.Reader] struct { one R; all []R; address string; dialer net.Dialer }
		func (s *Shop[R]) PlaceOne(ctx context.Context) error { _ = s.one; return s.dial(ctx) }
		func (s *Shop[R]) PlaceFirst(ctx context.Context) error { _ = s.all[0]; return s.dial(ctx) }
		func (s *Shop[R]) PlaceNone(ctx context.Context) error { return s.dial(ctx) }
		func (s *Shop[R]) dial(ctx context.Context) error { _, err := s.dialer.DialContext(ctx, "tcp", s.address); return err }`)[0]
	want := map[string]string{"PlaceOne": settings.Refused, "PlaceFirst": settings.Refused, "PlaceNone": settings.NeverSent}
	got := map[string]string{}
	for _, m := range wrapped.Methods {
		got[m.Name] = conditionOf(m)
	}
	if !maps.Equal(got, want) {
		t.Errorf("onlyIf is %v, want %v", got, want)
	}
}

func TestAnInterfacesWriteGoesByTheImplementationsBesideIt(t *testing.T) {
	wrapped := load(t, `import ("context"; "database/sql"; "net"; "net/http")
		//resil:protect
		type Shop interface {
			Place(ctx context.Context) error
			Refund(ctx context.Context) error
			Notify(ctx context.Context) error
			Void(ctx context.Context) error
		}
		type shop struct { db *sql.DB; client *http.Client }
		func (s *shop) Place(ctx context.Context) error { s.db.Exec(""); return s.Notify(ctx) }
		func (s *shop) Refund(ctx context.Context) error { return s.Notify(ctx) }
		func (s *shop) Notify(ctx context.Context) error { _, err := net.Dial("", ""); return err }
		func (s *shop) Void(ctx context.Context) error { return nil }

		type audited struct { *shop; db *sql.DB }
		func (a audited) Refund(ctx context.Context) error { a.db.Exec(""); return a.shop.Refund(ctx) }

		type voider interface { Void(context.Context) error }
		type delegating struct { audited; voider }

		type unrelated struct { error; *http.Client; db *sql.DB }
		func (u unrelated) Notify(context.Context) error { u.db.Exec(""); u.db.Exec(""); return nil }`)
	want := map[string]string{"Place": settings.Refused, "Refund": settings.Refused, "Notify": settings.NeverSent, "Void": settings.Refused}
	for _, m := range wrapped[0].Methods {
		if conditionOf(m) != want[m.Name] {
			t.Errorf("%s has onlyIf=%s, want %s", m.Name, conditionOf(m), want[m.Name])
		}
	}
}

func TestOnlyADirectiveForTheMethodItselfSaysThatItMakesOneRequest(t *testing.T) {
	wrapped := load(t, `import "context"
		//resil:retry name=shop onlyIf=neverSent methods=Seen*,Unseen*
		//resil:retry name=shop onlyIf=neverSent methods=Named
		type Shop interface {
			Seen(ctx context.Context) error
			Unseen() error
			//resil:retry onlyIf=neverSent
			Vouched() error
			Named() error
		}`)
	for i, want := range []string{"1 true", "1 false", "0 false", "0 false"} {
		m := wrapped[0].Methods[i]
		if p := m.Guard.Policies[0]; conditionOf(m) != settings.NeverSent || fmt.Sprint(len(p.ForTypesIn), p.ForClients) != want {
			t.Errorf("%s has onlyIf=%s for %q, and for clients %v", m.Name, conditionOf(m), p.ForTypesIn, p.ForClients)
		}
	}
}

func TestWhatElseAPackageMayImplementAnInterfaceWith(t *testing.T) {
	const writes = `func (s shop) Place(context.Context) error { return os.Remove("a") }`
	file := func(name, source string) string {
		return "-- " + name + " --\npackage api\nimport (\"context\"; \"os\"; \"example.test/m/other\")\n" + source + "\n"
	}
	const calls = "type shop struct{}\nfunc (s shop) Place(context.Context) error { record(); return nil }"
	for _, c := range []struct{ want, files string }{
		{settings.NeverSent, ""},
		{settings.NeverSent, file("api/a_plan9.go", "type handle struct{ *os.File }; func record() {}")},
		{settings.NeverSent, file("api/a_plan9_test.go", "type shop struct{}\n"+writes)},
		{settings.NeverSent, file("api/a.go", "func f() { type reply struct{ error; id int }; type plain other.Shop }; type Same Shop")},
		{settings.NeverSent, file("api/a.go", calls+"; func record() {}")},
		{settings.NeverSent, "-- api/resil_gen.go --\n" + parser.Header + "\n\npackage api\ntype ResilientShop struct{ Shop }\n"},
		{settings.Refused, file("api/a_plan9.go", "type shop struct{}\n"+writes)},
		{settings.Refused, file("api/a_plan9.go", "type shop struct{ *other.Shop }")},
		{settings.Refused, file("api/a.go", "type shop struct{}") + file("api/a_plan9.go", writes)},
		{settings.Refused, file("api/a.go", calls) + "-- api/off.go --\n//go:build !audit\npackage api\nfunc record() {}\n"},
		{settings.Refused, file("api/a.go", "func f(s Shop) Shop { type audited struct{ Shop }; return audited{s} }")},
		{settings.Refused, file("api/a.go", "var f = func() Shop { type audited struct{ *other.Shop }; return audited{} }")},
		{settings.Refused, file("api/a.go", "type shop struct{ *other.Shop }")},
		{settings.Refused, file("api/a.go", "type shop other.Outer")},
		{settings.Refused, file("api/a.go", "type shop[T any] struct{ Shop }")},
		{settings.Refused, file("api/a.go", "type shop struct{}\nfunc (s shop) Place(context.Context) error { return nil nil }")},
	} {
		m := gentest.NewModule(t, c.files+file("api/api.go", "//resil:protect\ntype Shop interface{ Place(context.Context) error }")+`-- m.go --
package m
import "example.test/m/api"
//resil:protect
type Shop = api.Shop
-- other/other.go --
package other
import ("context"; "os")
type (Shop struct{}; Outer struct{ *Shop })
func (*Shop) Place(context.Context) error { return os.Remove("a") }
`)
		// The second wraps it from outside, where the package is read as a dependency.
		for _, pattern := range []string{"./api", "."} {
			packages, err := parser.Load(parser.Config{Dir: m.Dir, Env: gentest.Env}, pattern)
			if err != nil {
				t.Fatal(err)
			}
			if got := conditionOf(packages[0].Wrapped[0].Methods[0]); got != c.want {
				t.Errorf("in %s onlyIf is %s, want %s, with\n%s", pattern, got, c.want, c.files)
			}
		}
	}
}
