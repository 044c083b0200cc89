package parser

import (
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// This file finds the methods that send what their receiver has queued. Such a one may empty the queue
// and then fail, so that a second attempt would send nothing and report success.

var (
	sendingVerbs  = strings.Fields(`commit exec execute flush send submit`)
	queueingVerbs = strings.Fields(`add append enqueue push put queue write`)
)

// repeatsBatch reports whether a retry or a hedge would repeat such a method, though nobody has said that it may.
func (b *builder) repeatsBatch(m *method, active directives) bool {
	repeats := func(a *annotation) bool {
		// Under a type's onlyIf, the method's body decides.
		return a != nil && Replay(a.values.Text("replay")) != ReplaySafe && (a.values.Text(settings.OnlyIfKey) == "" || !a.onType() || a.namesInFull(m.Name))
	}
	return (repeats(active[settings.Retry.Directive()]) || repeats(active[settings.Hedge.Directive()])) && b.sendsBatch(m)
}

func (b *builder) sendsBatch(m *method) bool {
	params := b.paramsBesideContext(m.signature)
	if m.Variadic {
		if t, _ := m.argumentType(len(m.Params) - 1); isOption(t) || isOptionFunc(t, true) {
			params = params[:len(params)-1]
		}
	}
	if len(params) > 0 || !slices.Contains(sendingVerbs, wordsOf(m.Name)[0]) {
		return false
	}
	return b.hasQueue || slices.ContainsFunc(m.values(), isRedisReplies)
}

// queues reports whether a method takes data in and makes no call with it, for which it would have a context and an error.
func (b *builder) queues(m *method) bool {
	isNamedSo := slices.Contains(queueingVerbs, wordsOf(m.Name)[0]) || m.Name == "Set"
	return isNamedSo && len(b.paramsBesideContext(m.signature)) > 0 && (!m.Fallible || !m.Context.isContext())
}

// isRedisReplies matches the result of a go-redis pipeline's Exec, which an interface may have as its only method.
func isRedisReplies(t types.Type) bool {
	list, ok := t.Underlying().(*types.Slice)
	return ok && strings.HasPrefix(qualifiedName(list.Elem()), "github.com/redis/go-redis/") && isNamedFor(list.Elem(), "Cmder")
}
