package resil

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// This file holds what only generated code calls. Committed wrappers depend on it, so nothing here
// may be removed or change its meaning.

// SupportsGeneratedV1 is referred to by generated code, so that a runtime too old for a wrapper
// fails to compile with this name in the message.
const SupportsGeneratedV1 = true

// Builder builds the pipelines of one wrapper and gathers their errors. Generated code uses it.
// It is not safe for concurrent use.
type Builder struct {
	reg     *Registry
	pkgPath string
	errs    []error
	used    []*definition
	known   map[*Pipeline]knownTypes
}

// NewBuilder returns a builder for the package with the given import path, by which the registry
// notices two packages that arrive at one instance name by accident.
func NewBuilder(reg *Registry, pkgPath string) *Builder {
	return &Builder{reg: reg.orDefault(), pkgPath: pkgPath, known: map[*Pipeline]knownTypes{}}
}

// Pipeline is [Registry.Pipeline], except that it returns nil on an error and keeps that for Err.
func (b *Builder) Pipeline(name string, policies ...Policy) *Pipeline {
	p, err := b.build(name, policies)
	if err != nil {
		err = fmt.Errorf("resil: %w", err)
		// The methods of an interface often share an instance, and so its mistakes.
		if !slices.ContainsFunc(b.errs, func(seen error) bool { return seen.Error() == err.Error() }) {
			b.errs = append(b.errs, err)
		}
	}
	return p
}

// Err returns the errors of all the pipelines built so far, or nil.
func (b *Builder) Err() error {
	if len(b.errs) > 0 {
		return errors.Join(b.errs...)
	}
	return b.reg.core.checkUsed(b.used)
}

// Inherited returns p as declared by an embedded interface of the package pkgPath, where its
// instance is called name unless it has a name of its own. Generated code uses it.
func (p Policy) Inherited(pkgPath, name string) Policy {
	p.owner, p.implied = pkgPath, name
	return p
}

// Of returns p with the instance that a whole type shares, which is called name unless p has a name
// of its own. Generated code uses it.
func (p Policy) Of(name string) Policy { return p.Inherited("", name) }

// ForTypesIn returns a retry whose onlyIf=neverSent holds for the types of the given packages and
// of their tests, and for known clients. For any other that [Builder.Wraps] is given, it becomes
// onlyIf=refused. Generated code uses it, with the packages whose implementations were read.
func (p Policy) ForTypesIn(pkgPaths ...string) Policy {
	p.known = knownTypes{packages: pkgPaths, clients: true}
	return p
}

// NotForClients follows [Policy.ForTypesIn] for a method without a context, where nothing would
// show what a known client has sent.
func (p Policy) NotForClients() Policy {
	p.known.clients = false
	return p
}

// Wraps says what the pipelines built so far will call. [NewBalancer] does so for each instance.
func (b *Builder) Wraps(next any) {
	for p, known := range b.known {
		if next == nil || !known.has(reflect.TypeOf(next)) {
			p.unknownCallee.Store(true)
		}
	}
}

// AsFallback marks a pipeline that runs inside a fallback. It makes the call even when the
// caller's deadline has passed, which is often why the fallback is running, and does not hold a
// failure against the backend then.
func AsFallback() Policy { return Policy{role: roleAsFallback} }

// NoStreamMethod marks the pipeline of a method that has the name and the result of a stream's Read or
// Write, but other parameters. Generated code uses it.
func NoStreamMethod() Policy { return Policy{role: roleNoStreamMethod} }
