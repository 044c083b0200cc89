package parser

import (
	"go/ast"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/parser/internal/load"
)

// This file lists the calls that change nothing outside the process but for logs.

var (
	// inert holds standard packages, other modules, and single members of packages.
	inert = strings.Fields(`bytes cmp context crypto/hmac crypto/rand crypto/sha256 encoding/base64 encoding/hex encoding/json errors fmt
		log log/slog maps math math/big math/rand math/rand/v2 net/url path regexp slices sort strconv strings sync sync/atomic
		time unicode unicode/utf8
		bufio.NewReader bufio.NewScanner bufio.NewWriter io.Copy io.Discard io.LimitReader io.NopCloser io.ReadAll io.ReadFull io.WriteString
		net.JoinHostPort os.Getenv os.Stderr path/filepath.Base path/filepath.Join
		net/http.Header net/http.NewRequest net/http.NewRequestWithContext net/http.Request net/http.Response net/http.StatusText
		github.com/google/uuid github.com/pkg/errors github.com/rs/zerolog go.opentelemetry.io/otel go.uber.org/zap google.golang.org/grpc/metadata
		github.com/resilgen/resilgen/runtime/resil.Attempt github.com/resilgen/resilgen/runtime/resilhttp.Check`)
	// notInert holds the members of those packages that use a stream out of sight.
	notInert = strings.Fields(`encoding/json.Decoder encoding/json.Encoder fmt.Scan fmt.Scanf fmt.Scanln`)
	// containers holds the inert packages whose calls return the user's own values, which may be anything.
	containers = strings.Fields(`cmp errors maps slices sync sync/atomic`)
)

func isInert(pkg *load.Package, name string) bool {
	member := pkg.Path + "." + name
	return !slices.Contains(notInert, member) && slices.ContainsFunc(inert, func(entry string) bool {
		return entry == member || !pkg.Main && (entry == pkg.Path || !pkg.Standard && strings.HasPrefix(pkg.Path, entry+"/"))
	})
}

// streamsOf returns the arguments that an inert callee, or its result, writes to or uses up.
func streamsOf(call *ast.CallExpr, callee referent) []ast.Expr {
	switch name, isHTTP := callee.name, callee.inert == "net/http"; {
	case len(call.Args) == 0:
		return nil
	case name == "Copy" && callee.inert == "io":
		return call.Args
	case name == "NewEncoder", name == "NewDecoder", name == "Dumper":
		return call.Args[len(call.Args)-1:] // Those of base64 take an encoding first.
	case strings.HasPrefix(name, "Fprint"), strings.HasPrefix(name, "Fscan"), name == "WriteTo", name == "ReadFrom",
		name == "WriteString" && len(call.Args) == 2, isHTTP && strings.HasPrefix(name, "Write"),
		callee.inert == "encoding/json" && (name == "Compact" || name == "Indent" || name == "HTMLEscape"),
		!callee.isValue && (callee.inert == "io" || callee.inert == "bufio"):
		return call.Args[:1]
	}
	return nil
}
