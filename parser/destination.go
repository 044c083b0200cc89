package parser

import (
	"go/types"
	"slices"
)

// This file is about arguments that a callee may fill. The runtime watches exported fields and the
// lengths of slices and maps. Elements and private fields it cannot see, so a signature that shows
// them to be written to is refused.

// mayBeWrittenTo reports whether the runtime has anything to watch in a value of type t. With
// onlyAny it has only to look for a reader in an any.
func (b *builder) mayBeWrittenTo(m *method, t types.Type, onlyAny bool) bool {
	var look func(t types.Type, behindPointer bool) bool
	look = func(t types.Type, behindPointer bool) bool {
		switch u := t.Underlying().(type) {
		case *types.Interface:
			_, isParam := types.Unalias(t).(*types.TypeParam)
			return isShared(t) && (isParam || u.NumMethods() == 0 || !onlyAny && !behindPointer && !isOption(t) && oneShotNoun(t) == "")
		case *types.Map:
			return !onlyAny && !behindPointer
		case *types.Struct:
			return slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool { return isExposed(f) && look(f.Type(), behindPointer) })
		case *types.Pointer:
			if behindPointer {
				return !onlyAny && isDestination(t)
			}
			return !onlyAny && !b.isInput(m, u.Elem()) || look(u.Elem(), true)
		}
		return false
	}
	return look(t, false)
}

// isInput reports whether a pointer to t is not worth watching: t shows nothing, or is another
// module's request, whose answer the method returns.
func (b *builder) isInput(m *method, t types.Type) bool {
	named, isNamed := types.Unalias(t).(*types.Named)
	return isSealed(t) || isNamed && len(m.values()) > 0 && !b.isOwn(named.Obj().Pkg()) && !isDestination(types.NewPointer(t)) &&
		isNamedFor(named, "Request", "Req", "Input", "Params", "Args", "Options", "Opts", "Config", "Query", "Filter")
}

// isSealed reports whether t is a struct with only private fields. A time.Time is a value all the same.
func isSealed(t types.Type) bool {
	structure, ok := t.Underlying().(*types.Struct)
	return ok && !slices.ContainsFunc(slices.Collect(structure.Fields()), isExposed) && qualifiedName(t) != "time.Time"
}

// isDestination reports whether t points to a slice, a map or a pointer, which it would not unless for a result.
func isDestination(t types.Type) bool {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		switch pointer.Elem().Underlying().(type) {
		case *types.Slice, *types.Map, *types.Pointer:
			return true
		}
	}
	return false
}

// isNamedDestination reports whether a parameter that may be a slice or a map is named as one to fill.
func (m *method) isNamedDestination(param int) bool {
	t, _ := m.argumentType(param)
	_, isPointer := t.Underlying().(*types.Pointer)
	return !isPointer && slices.Contains([]string{"dst", "dest", "into", "out"}, m.Params[param].Name)
}

// unseenDestination says what in a parameter is filled out of the runtime's sight, in words that
// follow the parameter's name. It returns "" if nothing shows that.
func (b *builder) unseenDestination(m *method, param int) string {
	t, _ := m.argumentType(param)
	// A private field is how a handle keeps its counters, and another module's type its hooks.
	for _, o := range b.oneShots(t) {
		if o.noun == aCollector && o.reach != inPrivate && !o.foreign {
			return o.path + " is " + aCollector
		}
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer: // dst and dest also name the target of a copy or a transfer.
		if name := m.Params[param].Name; isSealed(u.Elem()) && oneShotNoun(t) == "" && (name == "into" || name == "out") {
			return " is named as " + aDestination + " and has only private fields"
		}
	case *types.Slice: // A stream's method has a rule of its own, and a net.IP is an address.
		if m.isNamedDestination(param) && b.streamKindOf(m) == noStream && qualifiedName(t) != "net.IP" {
			return " is a slice that is named as " + aDestination
		}
	}
	if _, isPointer := t.Underlying().(*types.Pointer); !isPointer && slices.ContainsFunc(elements(t), isDestination) && !types.IsInterface(t) {
		return "[i] is " + aDestination + " among elements"
	}
	return ""
}

// collectingMethods are those by which a type is known to take data in. The runtime knows the same.
var collectingMethods = []string{"Add", "Append", "Collect", "Push", "Store"}

// isCollector reports whether t takes data in and keeps it out of sight: it is an interface or has
// private fields, and has a method such as Add. So does an interface whose one method gives nothing back.
func isCollector(t types.Type, addressable bool) bool {
	structure, _ := structOf(t)
	methods, isInterface := t.Underlying().(*types.Interface)
	if !isInterface && (structure == nil || !isShared(t) || !slices.ContainsFunc(slices.Collect(structure.Fields()), isPrivate)) {
		return false
	}
	base := t
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		base = pointer.Elem()
	}
	// A method that takes the type itself or returns a value is arithmetic, and one with a context is a client's.
	notData := func(p types.Type) bool {
		_, isChannel := p.Underlying().(*types.Chan)
		return isChannel || types.Identical(p, base) || types.Identical(p, types.NewPointer(base)) || qualifiedName(p) == "context.Context"
	}
	isValue := func(r types.Type) bool { return basicInfo(r) == 0 && !types.Identical(r, errorType) }
	takesData := func(fn *types.Signature) bool {
		return fn != nil && fn.Params().Len() > 0 && !slices.ContainsFunc(typesOf(fn.Params()), notData) && !slices.ContainsFunc(typesOf(fn.Results()), isValue)
	}
	if isInterface && methods.NumMethods() == 1 && !isOption(t) {
		// A variadic method is a logger's.
		if fn := methods.Method(0).Signature(); takesData(fn) && givesNothingBack(fn) && !fn.Variadic() {
			return true
		}
	}
	isList := lookupMethod(t, addressable, "PushBack") != nil
	return isList || slices.ContainsFunc(collectingMethods, func(name string) bool { return takesData(lookupMethod(t, addressable, name)) })
}

func isPrivate(field *types.Var) bool { return !field.Exported() }
