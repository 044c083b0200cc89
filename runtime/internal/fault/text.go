package fault

import "strings"

// Some libraries make their errors with errors.New or fmt.Errorf, so that only the text tells them apart.

// knownValues are the errors that have a class, by their text.
var knownValues = []knownText{
	{text: "file does not exist", finding: missing("file does not exist")},
	{text: "file already exists", finding: known(Answer, "file already exists").on(presence)},
	{text: "sql: no rows in result set", finding: missing("no rows")},
	{text: "mongo: no documents in result", finding: missing("no documents")},
	{text: "storage: object doesn't exist", finding: missing(notFound)}, // Google Cloud Storage
	{text: "storage: bucket doesn't exist", finding: missing(notFound)},
	{text: "404 Not Found", finding: missing(notFound)},     // GitLab's first version
	{text: "secret not found", finding: missing(notFound)},  // Vault
	{text: "record not found", finding: missing("no rows")}, // GORM, as are the next three
	{text: "duplicated key not allowed", finding: known(Answer, brokenConstraint)},
	{text: "violates foreign key constraint", finding: known(Answer, brokenConstraint)},
	{text: "violates check constraint", finding: known(Answer, brokenConstraint)},
	{text: "sql: transaction has already been committed or rolled back", finding: known(Invalid, "transaction ended")},
	{text: "sql: Scan error on column index ", isPrefix: true, finding: known(Invalid, badScan)},
	{text: "tx is closed", finding: known(Invalid, "transaction ended")},
	{text: "http: server gave HTTP response to HTTPS client", finding: known(Permanent, notTLS)},
}

// httpRefusals begin the errors with which net/http turns a request down before it sends any of it.
var httpRefusals = []string{
	"net/http: invalid header ", "net/http: invalid trailer ", "net/http: invalid method ",
	"net/http: can't write control character in Request.URL", "unsupported protocol scheme ",
	"http: no Host in request URL", "http: nil Request.", "http: invalid Host header",
	"http: Request.RequestURI can't be set", "http: Request.ContentLength=",
	"http2: invalid Host header", "invalid Host header", "invalid request :path ",
	"invalid Connection request header", "invalid Upgrade request header", "invalid Transfer-Encoding request header",
	"request header list larger than peer's advertised limit",
}

// badArguments begin the errors of clients that could not encode what they were given. The call
// may have sent something else before.
var badArguments = []string{
	"http: ContentLength=", "http2: request body larger than specified content length",
	"sql: converting argument ", "sql: expected ", "failed to encode args[", "redis: can't marshal ",
}

type knownText struct {
	text     string
	isPrefix bool
	finding  finding
}

// initials gives each letter a place, which its capital shares.
const initials = 32

// textsByInitial has all of the above under their first letter, so that most errors are compared with few or none.
var textsByInitial = func() (index [initials][]knownText) {
	add := func(k knownText) { index[k.text[0]%initials] = append(index[k.text[0]%initials], k) }
	for _, value := range knownValues {
		add(value)
	}
	for _, prefix := range httpRefusals {
		add(knownText{prefix, true, known(Invalid, invalidRequest).on(httpRefusal)})
	}
	for _, prefix := range badArguments {
		add(knownText{prefix, true, known(Invalid, invalidRequest)})
	}
	return index
}()

// readText reads the errors of errors.New and fmt.Errorf, whose Error method only returns a field.
func readText(err error, inner finding) finding {
	text := err.Error()
	if inner.basis != doubt || text == "" {
		return inner
	}
	candidates := textsByInitial[text[0]%initials]
	for i := range candidates {
		if k := &candidates[i]; text == k.text || k.isPrefix && strings.HasPrefix(text, k.text) {
			return k.finding
		}
	}
	return inner
}
