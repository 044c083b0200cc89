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
	sendingVerbs = strings.Fields(`apply commit deliver dispatch drain exec execute export flush insert persist post publish push save send
		store submit sync upload upsert write`)
	// vagueVerbs send only if no other word says what they do, as one does in DoWork and CloseAccount.
	vagueVerbs    = strings.Fields(`close complete do finalize finish process run shutdown stop`)
	queueingVerbs = strings.Fields(`add append buffer collect emit enqueue insert produce push put queue record stage track write`)
	// queueWords show in a sending method's name that there is a queue, as in SendBatch.
	queueWords = strings.Fields(`batch buffer buffered bulk changes pending queue queued`)
	// figureWords end the name of a method that only tells of something, as SyncStatus and PendingUploadCount do.
	figureWords = strings.Fields(`count info len length size status`)
	// emptyWords say nothing of what a method does, as in DoContext.
	emptyWords = strings.Fields(`all context ctx now with`)
	// setUpWords end the name of a method that sets a client up, as AddHeader does.
	setUpWords = strings.Fields(`handler header headers hook interceptor listener middleware option options param`)
)

// repeatsBatch reports whether a retry or a hedge would repeat such a method, though nobody has said that it may.
func (b *builder) repeatsBatch(m *method, active directives) bool {
	repeats := func(a *annotation) bool {
		// Under a type's onlyIf, the method's body decides.
		return a != nil && a.replay() != ReplaySafe && (a.values.Text(settings.OnlyIfKey) == "" || !a.onType() || a.namesInFull(m.Name))
	}
	return (repeats(active[settings.Retry.Directive()]) || repeats(active[settings.Hedge.Directive()])) && b.sendsBatch(m)
}

// checkBatchFallback refuses a fallback that shares the receiver, and so would look for data in the emptied queue.
func (b *builder) checkBatchFallback(m *method, active directives) {
	a := active[directive.Fallback]
	if target := b.target(a); target != nil && a.replay() != ReplaySafe && active[settings.Retry.Directive()].replay() != ReplaySafe && b.sendsBatch(m) {
		b.refuse(a, m, refusal{
			problem: fmt.Sprintf("cannot run %s after %s, which sends a batch and may have emptied it", target.Name, m.Name),
			advice:  "add replay=safe to this line if a failed call keeps what was queued or the fallback does not need it, or pass the data as a parameter",
		})
	}
}

func (b *builder) sendsBatch(m *method) bool {
	words := slices.DeleteFunc(wordsOf(m.Name), func(word string) bool { return slices.Contains(emptyWords, word) })
	if len(words) == 0 || b.plainlyReads(m) || onlyTells(words, m.values()) {
		return false
	}
	hasOneOf := func(lists ...[]string) bool {
		return slices.ContainsFunc(slices.Concat(lists...), func(word string) bool { return slices.Contains(words, word) })
	}
	flushes := slices.Contains(words, "flush")
	namesQueue := flushes || hasOneOf(queueWords) && hasOneOf(sendingVerbs, vagueVerbs)
	// SendEmail's options may be the email. Those of a method that names nothing to send say how to send.
	takesSettings := namesQueue || len(words) == 1
	takesLimit := namesQueue || len(words) == 1 && words[0] == "drain"
	hasQueue := slices.ContainsFunc(b.queueing, func(other *method) bool { return other != m })
	// A flush's string or number says which queue, and a commit's why.
	takesLabels := hasQueue && (flushes || words[0] == "commit" && takesSettings)
	for _, t := range b.paramsBesideOptions(m) {
		isLimit := types.Identical(t, types.Typ[types.Int]) // An id is mostly of another type.
		if saysHow := takesSettings && isSetting(t) || takesLimit && isLimit || takesLabels && basicInfo(t) != 0; !saysHow {
			return false
		}
	}
	// Names do not tell whether SubmitOrder sends what AddItem took. A wrong yes costs a retry, and a wrong no the data.
	sends := slices.Contains(sendingVerbs, words[0]) || len(words) == 1 && hasOneOf(vagueVerbs)
	return namesQueue || sends && (hasQueue || slices.ContainsFunc(m.values(), isRedisReplies))
}

// onlyTells reports whether a method's results are what its name is about: a figure, or the bytes that it exports.
func onlyTells(words []string, values []types.Type) bool {
	return len(values) > 0 && (slices.Contains(figureWords, words[len(words)-1]) || words[0] == "export" && types.Identical(values[0], bytesType))
}

// paramsBesideOptions returns the types of the parameters other than a context and variadic options.
func (b *builder) paramsBesideOptions(m *method) []types.Type {
	params := b.paramsBesideContext(m.signature)
	if m.Variadic {
		if t, _ := m.argumentType(len(m.Params) - 1); isOption(t) || isOptionFunc(t, true) {
			return params[:len(params)-1]
		}
	}
	return params
}

// isSetting reports whether a parameter of type t can say how to send, and hardly what.
func isSetting(t types.Type) bool {
	t = pointee(t)
	return basicInfo(t)&types.IsBoolean != 0 || slices.Contains([]string{"time.Duration", "time.Time"}, qualifiedName(t)) ||
		isOption(t) || isNamedFor(t, "Options", "Opts", "Mode")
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

// isRedisReplies matches the result of a go-redis pipeline's Exec, which an interface may have as its only method.
func isRedisReplies(t types.Type) bool {
	list, ok := t.Underlying().(*types.Slice)
	return ok && strings.HasPrefix(qualifiedName(list.Elem()), "github.com/redis/go-redis/") && isNamedFor(list.Elem(), "Cmder")
}
