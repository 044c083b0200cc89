package fault

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// header is an http.Header. Its keys are in canonical form.
type header map[string][]string

func (h header) get(key string) string {
	if values := h[key]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	return ""
}

// headerOf returns the http.Header in v, or nil for the zero Value.
func headerOf(v reflect.Value) header {
	if !v.IsValid() {
		return nil
	}
	return v.Convert(reflect.TypeFor[header]()).Interface().(header)
}

// ReadResponse returns what an HTTP response means whose status is not a success. h may be nil.
func ReadResponse(status int, h map[string][]string) Reading {
	return readStatus(status, h, finding{}).Reading
}

// Status returns the outermost HTTP status in err that is not a success, or 0.
func Status(err error) (status int) {
	search(err, func(err error) bool {
		defer ignorePanic()
		var f finding
		for _, apply := range rulesOf(err) {
			f = apply(err, f)
		}
		if f.cause.family == statusFamily {
			status = f.cause.number
		}
		return status != 0
	})
	return status
}

const statusFamily = "status"

func ofStatus(status int, class Class) finding {
	return finding{Reading: Reading{Class: class}, basis: certainty, cause: label{family: statusFamily, number: status}}
}

func readStatus(status int, h header, inner finding) finding {
	if status < 100 || status > 999 { // There was no response, or the number is not HTTP's.
		return inner
	}
	if status < 300 { // The trouble came after the response's header.
		inner.Unsent = false
		return inner
	}
	f := ofStatus(status, Failure)
	f.Wait = h.wait()
	switch {
	case status == 501, status == 505:
		f.Class = Invalid
	case status == 408, status == 429, (status == 400 || status == 403) && h.throttled():
	case status < 500:
		f.Class = Answer
	}
	return f.over(inner)
}

// throttled reports whether the header says that the request was fine but came too soon.
func (h header) throttled() bool {
	awsCode, _, _ := strings.Cut(h.get("X-Amzn-Errortype"), ":")
	return h.get("Retry-After") != "" || h.quotaSpent() || isAWSThrottling(awsCode)
}

func (h header) quotaSpent() bool { return h.get("X-Ratelimit-Remaining") == "0" }

// wait returns how long the header asks the client to stay away, or 0.
func (h header) wait() time.Duration {
	if wait, ok := parseCount(h.get("Retry-After-Ms"), time.Millisecond); ok {
		return wait
	}
	if text := h.get("Retry-After"); text != "" {
		if wait, ok := parseCount(text, time.Second); ok {
			return wait
		}
		if until, ok := parseDate(text); ok {
			return h.until(until)
		}
	}
	if h.quotaSpent() {
		if unix, err := strconv.ParseInt(h.get("X-Ratelimit-Reset"), 10, 64); err == nil && unix < 1<<34 {
			return h.until(time.Unix(unix, 0)) // A larger number is not in seconds, as GitHub's is.
		}
	}
	return 0
}

// until measures from the response's own Date, so that the two machines' clocks need not agree.
func (h header) until(t time.Time) time.Duration {
	now, ok := parseDate(h.get("Date"))
	if !ok {
		now = time.Now()
	}
	return max(t.Sub(now), 0)
}

// parseCount reads a whole number of units. One that is too large gives the longest wait there is.
func parseCount(text string, unit time.Duration) (time.Duration, bool) {
	if text == "" {
		return 0, false
	}
	count, err := strconv.ParseUint(text, 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	return time.Duration(min(count, uint64(Never/unit))) * unit, true
}

// parseDate reads the three forms of a date that RFC 9110 allows.
func parseDate(text string) (time.Time, bool) {
	for _, layout := range []string{"Mon, 02 Jan 2006 15:04:05 GMT", time.RFC850, time.ANSIC} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// httpRule returns the rule for a type that gives a status or a response, or nil.
func httpRule(t reflect.Type) rule {
	const levels = 5 // S3's error needs three, and a type may embed a pointer to itself.
	statusOf, responseAt := statusGetter(t), responseIndex(t, levels)
	if statusOf == nil && responseAt == nil {
		return nil
	}
	return func(err error, inner finding) finding {
		var status int
		if statusOf != nil {
			status = statusOf(err)
		}
		at := fieldAt(err, responseAt)
		if !at.IsValid() || at.IsNil() {
			return readStatus(status, nil, inner)
		}
		response := at.Interface()
		if status == 0 {
			status = int(field(response, "StatusCode").Int())
		}
		f := readStatus(status, headerOf(field(response, "Header")), inner)
		// The SDKs of OpenAI, Anthropic and others count their own retries in the request.
		if retries := headerOf(field(response, "Request", "Header")).get("X-Stainless-Retry-Count"); retries != "" && retries != "0" {
			f = gaveUp(f)
		}
		return f
	}
}

// statusGetter returns what reads the method or field called StatusCode or HTTPStatusCode, or nil.
func statusGetter(t reflect.Type) func(error) int {
	type usual interface{ StatusCode() int }
	method, found := newGetter(t.MethodByName("HTTPStatusCode"))
	if !found {
		if t.Implements(reflect.TypeFor[usual]()) {
			return func(err error) int { return err.(usual).StatusCode() }
		}
		method, found = newGetter(t.MethodByName("StatusCode"))
	}
	if found {
		return func(err error) int { return integer(method.of(reflect.ValueOf(err))) }
	}
	if element(t).Kind() != reflect.Struct {
		return nil
	}
	for _, name := range []string{"HTTPStatusCode", "StatusCode"} {
		if f, ok := element(t).FieldByName(name); ok {
			if zero := reflect.Zero(element(f.Type)); zero.CanInt() || zero.CanUint() {
				return func(err error) int { return integer(reflect.Indirect(fieldAt(err, f.Index))) }
			}
		}
	}
	return nil
}

// integer returns the value of an integer of any type, or 0 for the zero Value.
func integer(v reflect.Value) int {
	switch {
	case v.CanInt():
		return int(v.Int())
	case v.CanUint():
		return int(v.Uint()) //nolint:gosec // A number that does not fit is no status either way.
	}
	return 0
}

// responseIndex returns the index of an exported *http.Response in t, or nil. It also looks that
// many levels into embedded fields and those called Response, where SDKs keep their own wrappers of one.
func responseIndex(t reflect.Type, levels int) []int {
	if t = element(t); t.Kind() != reflect.Struct {
		return nil
	}
	var inner []int
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.IsExported() && f.Type.Kind() == reflect.Pointer && typeName(f.Type) == "net/http.Response":
			return f.Index
		case inner == nil && levels > 0 && (f.Anonymous || f.Name == "Response"):
			if index := responseIndex(f.Type, levels-1); index != nil {
				inner = append([]int{i}, index...)
			}
		}
	}
	return inner
}

// fieldAt returns the zero Value if index is nil or leads through a nil pointer.
func fieldAt(err error, index []int) reflect.Value {
	if index == nil {
		return reflect.Value{}
	}
	v, _ := reflect.Indirect(reflect.ValueOf(err)).FieldByIndexErr(index)
	return v
}
