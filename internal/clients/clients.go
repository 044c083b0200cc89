// Package clients lists the libraries whose calls have sent nothing if they could not connect.
package clients

import (
	"slices"
	"strings"
)

const openAI = "github.com/openai/openai-go"

var (
	standard = []string{"net", "net/http", "crypto/tls"}
	// modules has no library, such as go-redis, that may send, lose its connection and dial again unseen.
	modules = []string{
		// These send through net/http with the call's context, whose trace shows every request.
		"connectrpc.com/connect", "github.com/aws/aws-sdk-go-v2", "github.com/google/go-github", openAI,
		// Its failure counts as unsent only where resilgrpc has seen that none of its attempts found a connection.
		"google.golang.org/grpc",
		// It gets a connection first, and never a second one.
		"github.com/jackc/pgx",
	}
)

// Known reports whether the package at an import path belongs to one of them.
func Known(path string) bool {
	return slices.Contains(standard, path) || slices.ContainsFunc(modules, func(module string) bool { return isIn(module, path) })
}

// ReadsAny reports whether it belongs to one that takes an any for the request's body if it holds a reader.
// The others only encode such a value.
func ReadsAny(path string) bool { return isIn(openAI, path) }

func isIn(module, path string) bool { return strings.HasPrefix(path+"/", module+"/") }
