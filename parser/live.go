package parser

import (
	"go/types"
	"slices"
	"strings"
)

// The runtime infers from a result's reflect.Type whether it goes on using the call's context.
// This file is the same rule for go/types.

var (
	liveMethodNames = []string{"Read", "Write", "Close", "Recv", "RecvMsg", "Send", "SendMsg", "Next", "Rollback", "Done"}
	liveShapes      = []methodShape{
		reads, writes, advances,
		{"Close", funcType(nil, errorType)}, {"Close", funcType(nil)}, {"Rollback", funcType(nil, errorType)},
		{name: "CloseSend"}, {name: "RecvMsg"},
		{"Done", funcType(nil, types.NewChan(types.RecvOnly, types.NewStruct(nil, nil)))},
	}
)

func (r *reader) isLive(t types.Type) bool {
	if _, isFunc := t.Underlying().(*types.Signature); isFunc {
		return true
	}
	s := newSearch(r.plain)
	live := holdsStream(t, s)
	s.end(live)
	return live
}

func holdsStream(t types.Type, s search) bool {
	if !s.enter(t) || isData(t) {
		return false
	}
	inner, fields := s.inside(t)
	for _, field := range fields {
		inner = append(inner, field.Type())
	}
	switch t.Underlying().(type) {
	case *types.Chan:
		return true
	case *types.Interface:
		if slices.ContainsFunc(liveMethodNames, func(name string) bool { return hasMethod(t, name) != nil }) {
			return true
		}
	}
	return isIterator(t) || slices.ContainsFunc(liveShapes, func(shape methodShape) bool { return shape.in(t, false) }) ||
		slices.ContainsFunc(inner, func(t types.Type) bool { return holdsStream(t, s) })
}

// isData picks out types that look like streams, inside or out, and are not.
func isData(t types.Type) bool {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	name := qualifiedName(t)
	path := name[:max(0, strings.LastIndexByte(name, '.'))]
	return name != "crypto/tls.Conn" && slices.Contains([]string{"bytes", "strings", "time", "sync", "reflect", "hash", "crypto/tls", "crypto/x509"}, path) ||
		strings.HasPrefix(path, "google.golang.org/protobuf/")
}
