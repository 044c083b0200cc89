package parser

import (
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/streams"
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
	return isSealed(t) || isNamed && len(m.values()) > 0 && !b.isOwn(named.Obj().Pkg()) && !isDestination(types.NewPointer(t)) && isNamedAsRequest(t)
}

func isNamedAsRequest(t types.Type) bool {
	return isNamedFor(t, "Request", "Req", "Input", "Params", "Args", "Options", "Opts", "Config", "Query", "Filter")
}

// pointee returns what t points to, or else t.
func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// packageOf returns the package that declares t or what it points to, or nil.
func packageOf(t types.Type) *types.Package {
	if named, ok := types.Unalias(pointee(t)).(*types.Named); ok {
		return named.Obj().Pkg()
	}
	return nil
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

// isNamedDestination reports whether a parameter is named as one to fill.
func (m *method) isNamedDestination(param int) bool {
	switch t, _ := m.argumentType(param); m.Params[param].Name {
	case "into", "out":
		return true
	case "dst", "dest": // These also name the target of a copy, a transfer or a message.
		_, isPointer := t.Underlying().(*types.Pointer)
		return !isPointer && qualifiedName(t) != "net.IP" && !types.Identical(t, types.NewSlice(types.Typ[types.String]))
	}
	return false
}

// receivesResult reports whether the signature shows that the callee fills a parameter, so that a
// copy of it would lose the result.
func (m *method) receivesResult(param int) bool {
	t := m.signature.Params().At(param).Type()
	if isDestination(t) || m.isNamedDestination(param) {
		return true
	}
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Map, *types.Interface:
		return m.deliversThrough(param) && !isNamedAsRequest(pointee(t)) && oneShotNoun(t) != aReader
	}
	return false
}

// unseenDestination says what in a parameter is filled out of the runtime's sight, in words that
// follow the parameter's name. It returns "" if nothing shows that.
func (b *builder) unseenDestination(m *method, param int) string {
	t, _ := m.argumentType(param)
	// A private field is how a handle keeps its counters, and another module's type its hooks.
	for _, o := range b.oneShots(t) {
		if o.noun == aCollector && o.reach != inPrivate && !o.foreign && !b.readsCollectors(m, param) {
			return o.path + " is " + aCollector
		}
	}
	if name := m.Params[param].Name; (name == "into" || name == "out") && b.hidesData(t) {
		return " is named as " + aDestination + " and keeps its data in private"
	}
	if _, byPointer := structOf(t); byPointer && m.deliversThrough(param) && b.hasPrivateCollection(t) {
		return " is what the method fills and keeps its data in private"
	}
	switch t.Underlying().(type) {
	case *types.Slice: // A stream's method has a rule of its own.
		if m.isNamedDestination(param) && b.streamKindOf(m) == noStream {
			return " is a slice that is named as " + aDestination
		}
	case *types.Pointer, *types.Interface:
		return ""
	}
	if slices.ContainsFunc(elements(t), func(e types.Type) bool { return isDestination(e) || b.fillsElements(m, param, e) }) {
		return "[i] is " + aDestination + " among elements"
	}
	return ""
}

// hidesData reports whether what a callee puts into a value of type t may stay out of its exported
// fields. A protocol buffer does not count, since decoding resets it.
func (b *builder) hidesData(t types.Type) bool {
	if oneShotNoun(t) != "" || lookupMethod(t, true, "ProtoReflect") != nil {
		return false
	}
	if methods, ok := t.Underlying().(*types.Interface); ok {
		return b.declares(t) && methods.NumMethods() > 0
	}
	_, byPointer := structOf(t)
	return byPointer && (isSealed(pointee(t)) || b.hasPrivateCollection(t))
}

// declares reports whether t, or what it points to, is one of the user's own types.
func (b *builder) declares(t types.Type) bool { return packageOf(t) != nil && b.isOwn(packageOf(t)) }

// hasPrivateCollection reports whether t is one of the user's structs, or points to one, with a private
// slice or map. Those of a protocol buffer are not its data.
func (b *builder) hasPrivateCollection(t types.Type) bool {
	return b.declares(t) && hasCollection(t, isPrivate) && lookupMethod(t, true, "ProtoReflect") == nil
}

// hasCollection reports whether t is a struct, or points to one, with a slice or a map in a field that is wanted.
func hasCollection(t types.Type, wanted func(*types.Var) bool) bool {
	structure, _ := structOf(t)
	return structure != nil && slices.ContainsFunc(slices.Collect(structure.Fields()), func(f *types.Var) bool {
		switch f.Type().Underlying().(type) {
		case *types.Slice, *types.Map:
			return wanted(f)
		}
		return false
	})
}

var (
	// fillingVerbs begin the names of methods that, if they return nothing, deliver through a parameter.
	fillingVerbs = strings.Fields(`collect enrich fetch fill find get hydrate list load lookup populate preload query read retrieve scan search select`)
	// storingVerbs begin the names of methods whose first parameter is what they store.
	storingVerbs = strings.Fields(`add create insert persist publish put save send set store submit update upsert`)
)

// deliversThrough reports whether a parameter is the last of a method that is named as a read and returns no data.
func (m *method) deliversThrough(param int) bool {
	last := len(m.Params) - 1
	if m.Variadic {
		last--
	}
	return param == last && len(m.values()) == 0 && slices.Contains(fillingVerbs, wordsOf(m.Name)[0])
}

// fillsElements reports whether m is like LoadOrders(ctx, []*User) error, which appends to each element.
func (b *builder) fillsElements(m *method, param int, element types.Type) bool {
	_, byPointer := structOf(element)
	isBulkLoad := wordsOf(m.Name)[0] == "load" && !byPointer
	return m.deliversThrough(param) && !isBulkLoad && (hasCollection(element, isExposed) || b.hasPrivateCollection(element))
}

// readsCollectors reports whether a parameter has collectors that are the call's input, such as the
// cart that Save stores or the query that Find runs. One in an interface, or that a field points to,
// is there to be shared with the callee.
func (b *builder) readsCollectors(m *method, param int) bool {
	t, _ := m.argumentType(param)
	if m.isNamedDestination(param) || !isNamedAsRequest(pointee(t)) && !b.stores(m, param) {
		return false
	}
	found := slices.DeleteFunc(b.oneShots(t), func(o oneShot) bool { return o.noun != aCollector || o.reach == inPrivate })
	return len(found) > 0 && !slices.ContainsFunc(found, func(o oneShot) bool {
		structure, byPointer := structOf(o.typ)
		name := qualifiedName(pointee(o.typ))
		return structure == nil || byPointer && o.path != "" && !strings.HasSuffix(o.path, "[i]") ||
			strings.HasPrefix(name, "sync.") || strings.HasPrefix(name, "sync/")
	})
}

// stores reports whether a parameter is the first of a storing method, after its context and any transaction.
func (b *builder) stores(m *method, param int) bool {
	return slices.Contains(storingVerbs, wordsOf(m.Name)[0]) && !slices.ContainsFunc(typesOf(m.signature.Params())[:param], func(t types.Type) bool {
		return qualifiedName(t) != "context.Context" && !isNamedFor(pointee(t), "Tx", "DB", "Conn")
	})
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
	base := pointee(t)
	if named, ok := types.Unalias(base).(*types.Named); ok && packageOf(t) != nil && streams.KeepsNoResults(packageOf(t).Path(), named.Obj().Name()) {
		return false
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
