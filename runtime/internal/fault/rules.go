package fault

import (
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// A rule gives the finding of an error of one type, from the finding of what the error wraps.
// It may panic, which makes the error a failure.
type rule func(err error, inner finding) finding

// ruleCache maps each error type that has been read to its []rule.
var ruleCache sync.Map

func rulesOf(err error) []rule {
	t := reflect.TypeOf(err)
	rules, ok := ruleCache.Load(t)
	if !ok {
		rules, _ = ruleCache.LoadOrStore(t, findRules(t))
	}
	return rules.([]rule)
}

// findRules returns the rules that fit t. A later rule overrules an earlier one.
func findRules(t reflect.Type) []rule {
	var rules []rule
	for _, r := range []rule{
		ifHas[interface{ Is(error) bool }](t, readFileState),
		ifHas[interface{ ErrorCode() string }](t, readAWSCode),
		ifHas[interface{ Code() string }](t, readAWSCode),
		httpRule(t),
		rpcRule(t),
		ifHas[interface{ SQLState() string }](t, readSQLState),
		ifHas[interface{ RedisError() }](t, readRedis),
		ifHas[mongoError](t, readMongo),
		ifHas[interface{ NotFound() }](t, readNotFound), // the marker of Docker's older clients
		knownType(typeName(t), t),
		ifHas[interface{ RetryAfter() time.Duration }](t, readRetryAfter),
		ifHas[interface{ Business() bool }](t, readBusiness),
	} {
		if r != nil {
			rules = append(rules, r)
		}
	}
	return rules
}

// rpcRule returns the rule for a type that gives a gRPC status, or nil.
func rpcRule(t reflect.Type) rule {
	if typeName(t) == "github.com/googleapis/gax-go/apierror.APIError" {
		return gaxRule(t)
	}
	return grpcRule(t)
}

// ifHas returns r if t has the methods of M, and otherwise nil.
func ifHas[M any](t reflect.Type, r rule) rule {
	if t.Implements(reflect.TypeFor[M]()) {
		return r
	}
	return nil
}

// readBusiness takes the error's own word, either way.
func readBusiness(err error, f finding) finding {
	switch {
	case err.(interface{ Business() bool }).Business():
		f.Class, f.basis = Answer, certainty
	case f.Class == Answer:
		f.Class, f.basis = Failure, certainty
	}
	return f
}

// readNotFound believes a type that says "not found", unless it wraps a known failure.
func readNotFound(_ error, inner finding) finding {
	if f := missing(notFound).over(inner); f.Class == Answer {
		return f
	}
	return inner
}

func readRetryAfter(err error, f finding) finding {
	f.Wait = max(err.(interface{ RetryAfter() time.Duration }).RetryAfter(), 0)
	return f
}

// readFileState reads errors that say they are fs.ErrNotExist or fs.ErrExist, as syscall.Errno does.
func readFileState(err error, f finding) finding {
	if f.basis == doubt && (claims(err, fs.ErrNotExist) || claims(err, fs.ErrExist)) {
		f.Class, f.basis = Answer, presence
	}
	return f
}

// element returns what t points to, or else t.
func element(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// typeName returns a name such as "net/url.Error" for t or what it points to. It leaves out a
// module's major version, so that one name stands for all of them.
func typeName(t reflect.Type) string {
	t = element(t)
	parts := slices.DeleteFunc(strings.Split(t.PkgPath(), "/"), func(part string) bool {
		return len(part) > 1 && part[0] == 'v' && strings.Trim(part[1:], "0123456789") == ""
	})
	return strings.Join(parts, "/") + "." + t.Name()
}

// field follows exported fields from a struct or a pointer to one. It returns the zero Value if a
// field is missing or a pointer on the way is nil.
func field(from any, path ...string) reflect.Value {
	v := reflect.Indirect(reflect.ValueOf(from))
	for _, name := range path {
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = reflect.Indirect(v.FieldByName(name))
	}
	return v
}
