package parser

import (
	"go/types"
	"maps"
	"slices"
)

// qualifiedName returns "path.Name" for a named type, and "" for any other.
func qualifiedName(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

func isPointerTo(t types.Type, name string) bool {
	pointer, ok := types.Unalias(t).(*types.Pointer)
	return ok && qualifiedName(pointer.Elem()) == name
}

// hasMethod returns the signature of an exported method of t, or nil.
func hasMethod(t types.Type, name string) *types.Signature {
	return lookupMethod(t, false, name)
}

func lookupMethod(t types.Type, addressable bool, name string) *types.Signature {
	object, _, _ := types.LookupFieldOrMethod(t, addressable, nil, name)
	if fn, ok := object.(*types.Func); ok {
		return fn.Signature()
	}
	return nil
}

// methodShape is a method by which a kind of type is known. A nil signature stands for any.
type methodShape struct {
	name      string
	signature *types.Signature
}

func (shape methodShape) in(t types.Type, addressable bool) bool {
	signature := lookupMethod(t, addressable, shape.name)
	return signature != nil && (shape.signature == nil || types.Identical(signature, shape.signature))
}

var (
	intType, int64Type = types.Typ[types.Int], types.Typ[types.Int64]
	bytesType          = types.NewSlice(types.Typ[types.Byte])
	transfer           = funcType([]types.Type{bytesType}, intType, errorType)

	reads    = methodShape{"Read", transfer}
	writes   = methodShape{"Write", transfer}
	seeks    = methodShape{"Seek", funcType([]types.Type{int64Type, intType}, int64Type, errorType)}
	advances = methodShape{"Next", funcType(nil, boolType)}
)

// isIterator reports whether t is a function that a for statement can range over.
func isIterator(t types.Type) bool {
	fn, ok := t.Underlying().(*types.Signature)
	if !ok || fn.Params().Len() != 1 || fn.Results().Len() != 0 {
		return false
	}
	yield, ok := fn.Params().At(0).Type().Underlying().(*types.Signature)
	return ok && yield.Results().Len() == 1 && types.Identical(yield.Results().At(0).Type(), boolType)
}

// terms returns the types that a type parameter's constraint lists, or nil if it lists none.
func terms(constraint types.Type) []types.Type {
	var list []types.Type
	switch t := constraint.Underlying().(type) {
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			list = append(list, terms(embedded)...)
		}
	case *types.Union:
		for term := range t.Terms() {
			list = append(list, terms(term.Type())...)
		}
	default:
		list = append(list, constraint)
	}
	return list
}

// elements returns the types of what a value of type t holds or points to, other than fields.
func elements(t types.Type) []types.Type {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		return terms(param.Constraint())
	}
	switch t := t.Underlying().(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	}
	return nil
}

// search is one walk through the types that a type holds. Signatures share large graphs of
// types, so those in which a whole walk found nothing are not entered again.
type search struct {
	seen, barren map[types.Type]bool
	instances    map[*types.Named]int // of each generic type
}

func newSearch(barren map[types.Type]bool) search {
	return search{seen: map[types.Type]bool{}, barren: barren, instances: map[*types.Named]int{}}
}

// enter reports whether t is yet to be looked at.
func (s search) enter(t types.Type) bool {
	if s.seen[t] || s.barren[t] {
		return false
	}
	s.seen[t] = true
	return true
}

// inside returns what a value of type t holds. A generic type may mention ever larger instances of
// itself, which does not compile but has no end; so after many instances only the arguments are new.
func (s search) inside(t types.Type) (held []types.Type, fields []*types.Var) {
	const many = 100
	if named, ok := types.Unalias(t).(*types.Named); ok && named.TypeArgs().Len() > 0 {
		if s.instances[named.Origin()]++; s.instances[named.Origin()] > many {
			return slices.Collect(named.TypeArgs().Types()), nil
		}
	}
	if structure, ok := t.Underlying().(*types.Struct); ok {
		return nil, slices.Collect(structure.Fields())
	}
	return elements(t), nil
}

func (s search) end(found bool) {
	if !found {
		maps.Copy(s.barren, s.seen)
	}
}
