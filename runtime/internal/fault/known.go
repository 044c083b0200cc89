package fault

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	badCertificate   = "bad certificate"
	badScan          = "a row does not fit its destination"
	brokenConstraint = "constraint violation"
	invalidRequest   = "invalid request"
	notFound         = "not found"
	notTLS           = "the server does not speak TLS"
)

// knownType is the table of the types that follow no convention. It returns nil for any other.
func knownType(name string, t reflect.Type) rule {
	switch name {
	case "errors.errorString", "fmt.wrapError":
		return readText
	case "io/fs.PathError":
		return readPathError
	case "net.OpError":
		return readOpError
	case "net.DNSError", "net/http.tlsHandshakeTimeoutError", "os/exec.Error",
		"github.com/jackc/pgx/pgconn.ConnectError", "github.com/jackc/pgconn.connectError":
		return func(_ error, inner finding) finding { return brokenConnection(inner).unsent() }
	case "encoding/json.UnsupportedValueError", "encoding/json.UnsupportedTypeError":
		return always(known(Invalid, invalidRequest))
	case "github.com/jackc/pgx.ScanArgError":
		return always(known(Invalid, badScan))
	case "net/url.Error":
		return readURLError
	case "crypto/tls.CertificateVerificationError":
		return always(known(Permanent, badCertificate).unsent())
	case "crypto/x509.UnknownAuthorityError", "crypto/x509.HostnameError", "crypto/x509.CertificateInvalidError":
		// Outside a handshake, the certificate may have come in a reply.
		return always(known(Permanent, badCertificate))
	case "crypto/tls.alert":
		return readTLSAlert
	case "crypto/tls.RecordHeaderError":
		return readRecordHeader
	case "connectrpc.com/connect.Error":
		return connectRule(t)
	case "github.com/aws/smithy-go.InvalidParamsError", "github.com/aws/smithy-go.SerializationError":
		return always(known(Invalid, invalidRequest).unsent())
	case "github.com/aws/smithy-go.OperationError", "github.com/jackc/pgx/pgconn.ParseConfigError":
		return func(_ error, inner finding) finding { return insideClient(inner) }
	case "github.com/aws/aws-sdk-go-v2/aws/retry.MaxAttemptsError":
		return readMaxAttempts
	case "github.com/google/go-github/github.RateLimitError", "github.com/google/go-github/github.AbuseRateLimitError",
		"github.com/slack-go/slack.RateLimitedError":
		return readRateLimit
	case "github.com/slack-go/slack.SlackErrorResponse":
		return readSlack
	case "github.com/google/go-github/github.AcceptedError":
		return always(ofStatus(202, Answer))
	case "github.com/go-sql-driver/mysql.MySQLError":
		return readMySQL
	case "k8s.io/apimachinery/pkg/api/errors.StatusError":
		return readKubernetes
	case "google.golang.org/api/googleapi.Error":
		return readGoogle
	case "github.com/hashicorp/consul/api.StatusError", "google.golang.org/genai.APIError":
		return statusIn("Code")
	case "github.com/twilio/twilio-go/client.RestErrorV1":
		return statusIn("HttpStatusCode")
	case "github.com/twilio/twilio-go/client.TwilioRestError", "github.com/elastic/go-elasticsearch/typedapi/types.ElasticsearchError",
		"github.com/opensearch-project/opensearch-go.StructError", "github.com/opensearch-project/opensearch-go.StringError":
		return statusIn("Status")
	case "go.etcd.io/etcd/api/v3rpc/rpctypes.EtcdError":
		return etcdRule(t)
	case "modernc.org/sqlite.Error", "github.com/mattn/go-sqlite3.Error":
		return readSQLite
	case "github.com/moby/moby/client/internal/httperror.httpError":
		return errdefsIn("errDef")
	case "github.com/moby/moby/client.httpError", "github.com/docker/docker/client.httpError":
		return errdefsIn("errdef")
	case "github.com/containerd/errdefs.customMessage":
		return errdefsIn("err")
	}
	if strings.HasPrefix(name, errdefsKind) {
		return func(_ error, inner finding) finding { return readErrdefs(name, inner) }
	}
	if strings.HasSuffix(name, "/ent.NotFoundError") { // ent writes its errors into the user's module.
		return readNotFound
	}
	return nil
}

// always is not inlined, since each row of the table would get its own copy of the closure.
//
//go:noinline
func always(f finding) rule { return func(error, finding) finding { return f } }

// brokenConnection returns the finding of a failed dial, read or write, which is a failure
// whatever it wraps.
func brokenConnection(inner finding) finding {
	f := finding{basis: certainty, cause: inner.cause}
	if inner.Class == Permanent {
		f.Class = Permanent
	}
	return f
}

func readOpError(err error, inner finding) finding {
	f := brokenConnection(inner)
	f.Unsent = slices.Contains([]string{"dial", "proxyconnect", "socks connect"}, field(err, "Op").String())
	return f
}

// readPathError keeps a program that cannot be started, and a file that cannot be read or written,
// from passing for "not found".
func readPathError(err error, inner finding) finding {
	switch field(err, "Op").String() {
	case "fork/exec":
		return brokenConnection(inner).unsent()
	case "read", "write":
		return brokenConnection(inner)
	}
	return inner
}

func readURLError(err error, inner finding) finding {
	if field(err, "Op").String() == "parse" {
		return known(Invalid, invalidRequest)
	}
	return afterRoundTrip(inner)
}

// insideClient returns f for an error that a client met on its way. A file or a secret that it
// misses is a token or a certificate, not what the caller asked for.
func insideClient(f finding) finding {
	if f.basis == presence {
		f.Class, f.basis = Failure, certainty
	}
	return f
}

// afterRoundTrip adds what is known of an error once it is known to come from an HTTP client.
func afterRoundTrip(f finding) finding {
	if f.basis == httpRefusal || f.cause.text == notTLS { // Elsewhere the text might be a server's, passed on.
		f.Unsent, f.basis = true, certainty
	}
	return insideClient(f)
}

// readTLSAlert reads a server's refusal of the client's certificate.
func readTLSAlert(err error, inner finding) finding {
	if strings.Contains(err.Error(), "certificate") {
		return known(Permanent, badCertificate)
	}
	return inner
}

func readRecordHeader(err error, inner finding) finding {
	if field(err, "Msg").String() == "first record does not look like a TLS handshake" {
		return known(Permanent, notTLS).unsent()
	}
	return inner
}

// gaveUp returns the finding of an SDK that has made several attempts, of which last was the last.
func gaveUp(last finding) finding {
	if last.Class == Failure {
		last.Class, last.basis = Permanent, certainty
	}
	last.Unsent = false
	return last
}

// readMaxAttempts reads the error with which the AWS SDK ends a call that it would have liked to
// retry. It does so even with its retries turned off.
func readMaxAttempts(err error, inner finding) finding {
	if inner.Class == Answer {
		inner.Class = Failure
	}
	if field(err, "Attempt").Int() > 1 {
		return gaveUp(inner)
	}
	return inner
}

// isAWSThrottling reports whether an AWS error code means "not at the moment", which most services
// send with status 400. The list is that of the SDK's package aws/retry.
func isAWSThrottling(code string) bool {
	switch code {
	case "Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
		"TooManyRequestsException", "ProvisionedThroughputExceededException", "TransactionInProgressException",
		"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException", "SlowDown",
		"PriorRequestNotComplete", "EC2ThrottledException", "RequestTimeout", "RequestTimeoutException":
		return true
	}
	return false
}

func readAWSCode(err error, inner finding) finding {
	var code string
	switch err := err.(type) { //nolint:errorlint // A rule reads one error, not what it wraps.
	case interface{ ErrorCode() string }:
		code = err.ErrorCode()
	case interface{ Code() string }: // The first version of the SDK.
		code = err.Code()
	}
	if isAWSThrottling(code) {
		return known(Failure, code)
	}
	return inner
}

// readRateLimit finds the wait in the error's fields where there is no header to give it. go-github
// makes such errors by itself while it knows that it is over a limit.
func readRateLimit(err error, f finding) finding {
	f.Class, f.basis = Failure, certainty
	if f.Wait > 0 {
		return f
	}
	if wait := field(err, "RetryAfter"); wait.IsValid() {
		f.Wait = max(time.Duration(wait.Int()), 0)
	} else if reset := field(err, "Rate", "Reset", "Time"); reset.IsValid() {
		f.Wait = max(time.Until(reset.Interface().(time.Time)), 0)
	}
	return f
}

func readKubernetes(err error, inner finding) finding {
	f := readStatus(int(field(err, "ErrStatus", "Code").Int()), nil, inner)
	if seconds := field(err, "ErrStatus", "Details", "RetryAfterSeconds"); seconds.IsValid() {
		f.Wait = max(time.Duration(seconds.Int())*time.Second, 0)
	}
	return f
}

// statusIn returns the rule for a type that has an HTTP status in the named field.
func statusIn(name string) rule {
	return func(err error, inner finding) finding { return readStatus(integer(field(err, name)), nil, inner) }
}

// readSlack reads a refusal that came with status 200. Its text is a code, such as channel_not_found.
func readSlack(err error, inner finding) finding {
	if strings.HasSuffix(err.Error(), "_not_found") {
		return known(Answer, notFound)
	}
	return inner
}
