package parser

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser/internal/directive"
)

// This file finds the methods that send what their receiver has queued. Such a one may empty the queue
// and then fail, so that a second attempt would send nothing and report success.

var (
	sendingVerbs  = strings.Fields(`commit do exec execute flush send submit`)
	queueingVerbs = strings.Fields(`add append buffer collect emit enqueue insert push put queue record stage track write`)
	// batchWords say nothing of what is sent or queued, as in SendAll and AddToBatch.
	batchWords = strings.Fields(`all batch buffer buffered bulk context ctx now pending queue queued to with`)
	// setUpWords end the name of a method that sets a client up, as AddHeader does.
	setUpWords = strings.Fields(`handler header headers hook interceptor listener middleware option options param`)
)

// repeatsBatch reports whether a retry or a hedge would repeat such a method, though nobody has said that it may.
func (b *builder) repeatsBatch(m *method, active directives) bool {
	repeats := func(a *annotation) bool {
		// Under a type's onlyIf, the method's body decides.
		return a != nil && Replay(a.values.Text("replay")) != ReplaySafe && (a.values.Text(settings.OnlyIfKey) == "" || !a.onType() || a.namesInFull(m.Name))
	}
	return (repeats(active[settings.Retry.Directive()]) || repeats(active[settings.Hedge.Directive()])) && b.sendsBatch(m)
}

// checkBatchFallback refuses a fallback that shares the receiver, and so would look for data in the emptied queue.
func (b *builder) checkBatchFallback(m *method, active directives) {
	a := active[directive.Fallback]
	if target := b.target(a); target != nil && repetitionOf(active, false).replay != ReplaySafe && b.sendsBatch(m) {
		b.refuse(a, m, refusal{
			problem: fmt.Sprintf("cannot run %s after %s, which sends a batch and may have emptied it", target.Name, m.Name),
			advice:  "say replay=safe if a failed call keeps what was queued or the fallback does not need it, or pass the data as a parameter",
		})
	}
}

func (b *builder) sendsBatch(m *method) bool {
	params := b.paramsBesideContext(m.signature)
	if m.Variadic {
		if t, _ := m.argumentType(len(m.Params) - 1); isOption(t) || isOptionFunc(t, true) {
			params = params[:len(params)-1]
		}
	}
	verb, sent := verbAndObject(m)
	switch {
	case len(params) > 0 || !slices.Contains(sendingVerbs, verb):
		return false
	case sent == "":
		return verb == "flush" || len(b.queueing) > 0 || slices.ContainsFunc(m.values(), isRedisReplies)
	}
	// SendEvents sends what Add or AddEvent has queued, unless that was a call, with a context and an error.
	return verb != "do" && slices.ContainsFunc(b.queueing, func(other *method) bool {
		_, queued := verbAndObject(other)
		return strings.HasPrefix(sent, strings.TrimSuffix(queued, "y")) && (!other.Fallible || !other.Context.isContext())
	})
}

// queues reports whether a method may take in data for another to send.
func (b *builder) queues(m *method) bool {
	words := wordsOf(m.Name)
	isData := func(t types.Type) bool {
		_, isFunc := t.Underlying().(*types.Signature)
		return !isFunc || len(words) == 1
	}
	return (slices.Contains(queueingVerbs, words[0]) || m.Name == "Set") && !slices.Contains(setUpWords, words[len(words)-1]) &&
		slices.ContainsFunc(b.paramsBesideContext(m.signature), isData)
}

func verbAndObject(m *method) (verb, object string) {
	words := wordsOf(m.Name)
	return words[0], strings.Join(slices.DeleteFunc(words[1:], func(word string) bool { return slices.Contains(batchWords, word) }), "")
}

// isRedisReplies matches the result of a go-redis pipeline's Exec, which an interface may have as its only method.
func isRedisReplies(t types.Type) bool {
	list, ok := t.Underlying().(*types.Slice)
	return ok && strings.HasPrefix(qualifiedName(list.Elem()), "github.com/redis/go-redis/") && isNamedFor(list.Elem(), "Cmder")
}
