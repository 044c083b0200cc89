package parser

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"unicode"
)

// This file tells from a method's name and signature whether it reads, cleans up or is part of a stream.

var (
	// askingVerbs begin only reads, whose error may be all their answer.
	askingVerbs = strings.Fields(`exists find get has head is stat`)
	// readingVerbs begin reads that give something back. ListItem and ReadNotification may not.
	readingVerbs = strings.Fields(`describe fetch list look lookup peek read retrieve search`)
	// doubtfulVerbs begin writes about as often: LoadData, ShowAd, ViewPage.
	doubtfulVerbs = strings.Fields(`load show view`)
	// manyWords may stand before the verb, as in BatchGetItem and MGet.
	manyWords    = strings.Fields(`batch bulk m multi`)
	writingVerbs = strings.Fields(`ack acquire activate add allocate append apply approve assign cancel charge claim clear commit
		consume create deactivate decr decrement deduct del delete dequeue destroy disable enable enqueue evict ex execute expire generate incr
		increment insert invalidate lock mark modify move next pay pop publish purge push put redeem refund register remove rename renew
		replace reserve reset revoke rotate save send set store submit swap take touch unlock update upsert withdraw write`)
	// joiningWords bring in a second verb, which may be one that no list has.
	joiningWords = strings.Fields(`and or then`)

	// waitingVerbs begin the names of calls that last until something happens, and transferVerbs of
	// those that last as long as their data needs.
	waitingVerbs  = strings.Fields(`await listen poll serve wait watch`)
	transferVerbs = strings.Fields(`backup download migrate restore upload`)
	// waitingNames wait only as whole names: RunQuery and AcceptInvite do not.
	waitingNames = strings.Fields(`accept acceptstream consume dequeue fetchmessage nextmsg receivemessage run`)

	cleanUpNames = strings.Fields(`abort cancel cleanup close closeidleconnections closeread closesend closewrite destroy discard
		disconnect dispose drain free gracefulshutdown gracefulstop quit release rollback shutdown stop teardown terminate unlock unsubscribe`)
)

// wordStarts returns where the words of a name start: GetURLFor2 has Get, URL, For and 2.
func wordStarts(name string) []int {
	var starts []int
	runes := []rune(name)
	for i, offset := 0, 0; i < len(runes); i, offset = i+1, offset+len(string(runes[i])) {
		if i == 0 || unicode.IsLetter(runes[i]) != unicode.IsLetter(runes[i-1]) ||
			unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			starts = append(starts, offset)
		}
	}
	return starts
}

// wordsOf returns the words of a name, in lower case.
func wordsOf(name string) []string {
	var words []string
	for _, start := range slices.Backward(wordStarts(name)) {
		name, words = name[:start], append(words, strings.ToLower(name[start:]))
	}
	slices.Reverse(words)
	return words
}

// plainlyReads reports whether a method's name and signature show that calling it twice does no harm.
func (b *builder) plainlyReads(m *method) bool {
	words := wordsOf(m.Name)
	if len(words) > 1 && slices.Contains(manyWords, words[0]) {
		words = words[1:]
	}
	joins := joiningWords
	for _, word := range words[1:] {
		if slices.Contains(writingVerbs, word) || slices.Contains(joins, word) {
			return false
		}
		if word == "by" { // FindByNameAndAge joins fields.
			joins = nil
		}
	}
	params, values := b.paramsBesideContext(m.signature), m.values()
	isPlural := func(word string) bool { return strings.HasSuffix(word, "s") && !strings.HasSuffix(word, "ss") }
	ofMany := len(words) == 1 || words[1] == "by" || words[1] == "all" || slices.ContainsFunc(words[1:], isPlural)
	switch verb := words[0]; {
	case verb == "list" && ofMany:
		return true
	case slices.Contains(readingVerbs, verb):
		return len(values) > 0 || slices.ContainsFunc(params, isReference)
	case slices.Contains(doubtfulVerbs, verb):
		// Such a write is handed its data, or returns no more than how much it wrote.
		isData := func(t types.Type) bool { return basicInfo(t)&(types.IsNumeric|types.IsBoolean) == 0 }
		if m.Variadic {
			params = params[:len(params)-1]
		}
		return slices.ContainsFunc(values, isData) && !slices.ContainsFunc(params, isReference)
	case verb == "count": // CountVisits asks how many there are, and CountVisit adds one.
		return ofMany && len(values) > 0
	case verb == "ping": // PingHook has a message sent to the hook.
		return len(params) == 0 || bareName(m.Name) == "ping"
	default:
		return slices.Contains(askingVerbs, verb)
	}
}

// isReference reports whether a parameter of type t refers to something that a callee could fill, or take data from.
func isReference(t types.Type) bool {
	if _, isParam := types.Unalias(t).(*types.TypeParam); isParam {
		return false
	}
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Interface, *types.Slice, *types.Map, *types.Signature, *types.Chan:
		return true
	}
	return false
}

// paramsBesideContext returns the types of the parameters other than a context.
func (r *reader) paramsBesideContext(signature *types.Signature) []types.Type {
	params := typesOf(signature.Params())
	if context := r.findContext(signature); context.isContext() {
		return slices.Delete(params, context.Param, context.Param+1)
	}
	return params
}

func (c Context) isContext() bool { return c.Kind == PlainContext || c.Kind == WiderContext }

// isCleanUp reports whether a method gives something back, which no policy should keep it from doing.
func (r *reader) isCleanUp(name string, signature *types.Signature) bool {
	return isCleanUpName(name) && len(r.paramsBesideContext(signature)) == 0
}

func isCleanUpName(name string) bool { return slices.Contains(cleanUpNames, bareName(name)) }

// bareName returns a method's name in lower case, without an ending that only says it takes a context.
func bareName(name string) string {
	for _, suffix := range []string{"WithContext", "Context", "Ctx"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return strings.ToLower(name)
}

// whyItLasts returns why a healthy call of m may take any time, or "" if nothing shows that.
// waits says that it may be idle meanwhile, so that any number of such calls can be open.
func (b *builder) whyItLasts(m *method) (why string, waits bool) {
	// A method that returns a stream has only to open it.
	if !b.resultKinds.Kind(streamTypes(m.values())...).IsStream() {
		switch verb := wordsOf(m.Name)[0]; {
		case slices.Contains(waitingVerbs, verb), slices.Contains(waitingNames, bareName(m.Name)):
			return "its name says that it may wait for any time", true
		case slices.Contains(transferVerbs, verb):
			return "its name says that it takes as long as its data needs", false
		}
	}
	for i := range m.Params {
		if !m.mayBeUsedUp(i) || isPointerTo(m.signature.Params().At(i).Type(), "net/http.Request") {
			continue
		}
		for _, o := range b.usedUp(m, i) {
			// A function in a field is mostly a hook, and nil.
			if o.isNear() && o.noun != aDestination && (o.noun != aCallback || o.path == "") {
				return fmt.Sprintf("%s%s is %s, which may keep it busy for any time", m.paramName(i), o.path, o.noun), false
			}
		}
	}
	return "", false
}

// streamKind says whether a method moves a stream along, and how it tells what it moved when it fails.
type streamKind uint8

const (
	noStream streamKind = iota
	// wholeStream is a method that returns a count, or else moves one whole item or none.
	wholeStream
	// partialStream is a method that returns, with an error, the data that it has read so far.
	partialStream
	// recordStream is a method that parses a record, and has gone past one that it returns an error for.
	recordStream
)

func (b *builder) streamKindOf(m *method) streamKind {
	params, values := b.paramsBesideContext(m.signature), m.values()
	takes := func(is func(types.Type) bool) bool { return slices.ContainsFunc(params, is) }
	counts := len(values) > 0 && basicInfo(values[0])&types.IsInteger != 0
	only := func(kind types.BasicKind) bool {
		return len(params) == 1 && types.Identical(params[0], types.Typ[kind])
	}

	var moves bool
	switch m.Name {
	case "ReadString", "ReadBytes", "ReadSlice":
		if only(types.Byte) {
			return partialStream
		}
	case "WriteString":
		moves = counts && only(types.String)
	case "WriteByte", "WriteRune":
		moves = only(types.Byte) || only(types.Rune)
	case "ReadFrom", "WriteTo":
		moves = counts && takes(func(t types.Type) bool { return reads.in(t, false) || writes.in(t, false) })
	case "Read": // With a context it more often loads a whole thing.
		moves = m.signature.Params().Len() == 0 && len(values) > 0
		if moves && types.Identical(values[0], types.NewSlice(types.Typ[types.String])) { // a csv.Reader's
			return recordStream
		}
	case "ReadByte", "ReadRune", "ReadLine", "ReadMessage", "Next", "NextPart", "Recv", "Receive", "CloseAndRecv":
		moves = len(params) == 0 && len(values) > 0
	case "RecvMsg", "SendMsg", "Decode", "Encode":
		moves = m.signature.Params().Len() == 1 && len(values) == 0 && types.IsInterface(m.signature.Params().At(0).Type())
		if moves && m.Name == "Decode" {
			return recordStream
		}
	case "Send":
		moves = b.methods["SendMsg"] != nil || b.methods["CloseSend"] != nil || b.methods["CloseRequest"] != nil
	}
	if verb := wordsOf(m.Name)[0]; counts && (verb == "read" || verb == "write" || verb == "recv" || m.Results[0].Name == "n") {
		moves = moves || takes(func(t types.Type) bool { return types.Identical(t, bytesType) })
	}
	if moves {
		return wholeStream
	}
	return noStream
}
