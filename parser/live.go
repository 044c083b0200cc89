package parser

import (
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/internal/datatypes"
)

// The runtime infers from a result's reflect.Type whether it goes on using the call's context.
// This file is the same rule for go/types.

var (
	liveMethodNames = []string{"Close", "Receive", "Send", "Next", "Rollback", "Stop", "Cancel", "Unsubscribe"}
	liveShapes      = []methodShape{
		reads, writes, advances,
		{"Close", funcType(nil, errorType)}, {"Close", funcType(nil)},
		{name: "Recv"}, {name: "CloseSend"}, {name: "RecvMsg"},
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
	isTransaction := hasMethod(t, "Commit") != nil && hasMethod(t, "Rollback") != nil
	isRow := hasMethod(t, "Scan") != nil && hasMethod(t, "Err") != nil
	return isTransaction || isRow || isIterator(t) || slices.ContainsFunc(liveShapes, func(shape methodShape) bool { return shape.in(t, false) }) ||
		slices.ContainsFunc(inner, func(t types.Type) bool { return holdsStream(t, s) })
}

func isData(t types.Type) bool {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Pkg() != nil && datatypes.Has(named.Obj().Pkg().Path(), named.Obj().Name())
}
