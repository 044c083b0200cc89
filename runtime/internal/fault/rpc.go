package fault

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The codes of gRPC, which connect shares, that a rule below names.
const (
	resourceExhausted = 8
	internal          = 13
	unavailable       = 14
)

// rpcCodes has each code's name and class. Canceled is a failure: the pipeline knows when the
// caller cancelled, and any other cancellation means that the call was dropped.
var rpcCodes = [...]struct {
	name  string
	class Class
}{
	1: {"Canceled", Failure}, 2: {"Unknown", Failure}, 3: {"InvalidArgument", Answer}, 4: {"DeadlineExceeded", Failure},
	5: {"NotFound", Answer}, 6: {"AlreadyExists", Answer}, 7: {"PermissionDenied", Answer}, 8: {"ResourceExhausted", Failure},
	9: {"FailedPrecondition", Answer}, 10: {"Aborted", Answer}, 11: {"OutOfRange", Answer}, 12: {"Unimplemented", Invalid},
	13: {"Internal", Failure}, 14: {"Unavailable", Failure}, 15: {"DataLoss", Failure}, 16: {"Unauthenticated", Answer},
}

// rpcRefusals begin the messages with which grpc-go and connect turn down a request that cannot be
// encoded, or a message that is too large. Neither library gives these errors a type. A server may
// pass one on from a call of its own, so it does not prove that nothing was sent.
var rpcRefusals = map[int][]string{
	internal: {
		"grpc: error while marshaling", "header key ", "there is an empty key in the header", "header list size to send violates",
		"grpc: Compressor is not installed", "no codec registered for content-subtype", "marshal message",
	},
	resourceExhausted: {
		"trying to send message larger than max", "grpc: message too large", "grpc: received message larger than max",
		"grpc: received message after decompression larger than max", "grpc: message after decompression larger than max",
		"message size ", "compressed message size ", "message is larger than configured max",
	},
}

// readCode reads a code other than OK, and its message.
func readCode(family string, code int, message string) finding {
	if code < 0 || code >= len(rpcCodes) {
		return finding{basis: certainty, cause: label{family: family, number: code}}
	}
	f := finding{Reading: Reading{Class: rpcCodes[code].class}, basis: certainty, cause: label{family: family, text: rpcCodes[code].name}}
	switch {
	case slices.ContainsFunc(rpcRefusals[code], func(prefix string) bool { return strings.HasPrefix(message, prefix) }):
		f.Class = Invalid
	case code == unavailable && strings.Contains(message, "authentication handshake failed: tls: failed to verify certificate"):
		f.Class = Permanent
	}
	return f
}

// A getter is a method with no parameter and one result, of a type that this package cannot name.
type getter struct{ method reflect.Value }

// newGetter takes the results of MethodByName. Its callers give that a constant, since any other
// name would keep the linker from leaving unused methods out of the program.
func newGetter(m reflect.Method, found bool) (getter, bool) {
	return getter{m.Func}, found && m.Func.IsValid() && m.Type.NumIn() == 1 && m.Type.NumOut() == 1
}

func (g getter) of(receiver reflect.Value) reflect.Value {
	return g.method.Call([]reflect.Value{receiver})[0]
}

type hasMessage interface{ Message() string }

// grpcRule returns the rule for a type with gRPC's method GRPCStatus, or nil.
func grpcRule(t reflect.Type) rule {
	getStatus, ok := newGetter(t.MethodByName("GRPCStatus"))
	if !ok {
		return nil
	}
	statusType := getStatus.method.Type().Out(0)
	getCode, hasCode := newGetter(statusType.MethodByName("Code"))
	getProto, hasProto := newGetter(statusType.MethodByName("Proto"))
	if !hasCode || !hasProto {
		return nil
	}
	return func(err error, inner finding) finding {
		status := getStatus.of(reflect.ValueOf(err))
		code := integer(getCode.of(status))
		if code == 0 {
			return inner
		}
		f := readCode("grpc", code, status.Interface().(hasMessage).Message())
		if f.Class != Answer {
			// The status's own Details method decodes only the types that the program has linked.
			details := field(getProto.of(status).Interface(), "Details")
			for i := range details.Len() {
				detail := details.Index(i).Interface().(interface {
					GetTypeUrl() string
					GetValue() []byte
				})
				f.Wait = max(f.Wait, retryInfo(detail.GetTypeUrl(), detail.GetValue()))
			}
		}
		return f.over(inner)
	}
}

// connectRule returns the rule for *connect.Error.
func connectRule(t reflect.Type) rule {
	getCode, hasCode := newGetter(t.MethodByName("Code"))
	getDetails, hasDetails := newGetter(t.MethodByName("Details"))
	if !hasCode || !hasDetails {
		return nil
	}
	return func(err error, inner finding) finding {
		v := reflect.ValueOf(err)
		code := integer(getCode.of(v))
		f := readCode("connect", code, err.(hasMessage).Message())
		// The client gives this code to whatever its transport returns.
		if code == unavailable && (inner.Unsent || inner.Class == Invalid || inner.Class == Permanent) {
			f.Reading = inner.Reading
			return f
		}
		// Retry-After is out of reach: Meta, which has it, writes to the error, and others may share that.
		details := getDetails.of(v)
		for i := range details.Len() {
			detail := details.Index(i).Interface().(interface {
				Type() string
				Bytes() []byte
			})
			f.Wait = max(f.Wait, retryInfo(detail.Type(), detail.Bytes()))
		}
		return f.over(inner)
	}
}

// etcdRule returns the rule for the error into which etcd's client turns a gRPC status.
func etcdRule(t reflect.Type) rule {
	getCode, ok := newGetter(t.MethodByName("Code"))
	if !ok {
		return nil
	}
	return func(err error, _ finding) finding {
		return readCode("grpc", integer(getCode.of(reflect.ValueOf(err))), "")
	}
}

// Pushback reads the values of the trailer grpc-retry-pushback-ms as gRPC's own retry does:
// anything but one number of milliseconds, zero or more, means [Never].
func Pushback(values []string) time.Duration {
	if len(values) == 0 {
		return 0
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	if len(values) > 1 || err != nil || ms < 0 || ms > Never.Milliseconds() {
		return Never
	}
	return time.Duration(ms) * time.Millisecond
}

// retryInfo returns the delay in a detail of the type google.rpc.RetryInfo, or 0. The delay is the
// message's field 1, and holds seconds in its own field 1 and nanoseconds in field 2.
func retryInfo(typeURL string, message []byte) time.Duration {
	if typeURL[strings.LastIndexByte(typeURL, '/')+1:] != "google.rpc.RetryInfo" {
		return 0
	}
	_, delay := protoField(message, 1)
	seconds, _ := protoField(delay, 1)
	nanos, _ := protoField(delay, 2)
	switch {
	case seconds >= 1<<63 || nanos >= uint64(time.Second): // negative or malformed
		return 0
	case seconds >= uint64(Never/time.Second):
		return Never
	}
	return time.Duration(seconds)*time.Second + time.Duration(nanos)
}

// protoField returns a field of an encoded protobuf message, as a number or as bytes. It gives up
// at a field of any other wire type, which RetryInfo and Duration do not have.
func protoField(message []byte, want uint64) (number uint64, content []byte) {
	const varint, delimited = 0, 2
	for {
		tag, n := binary.Uvarint(message)
		if n <= 0 {
			return number, content
		}
		value, m := binary.Uvarint(message[n:])
		if m <= 0 {
			return number, content
		}
		message = message[n+m:]
		switch wireType := tag & 7; {
		case wireType == varint:
			if tag>>3 == want {
				number = value
			}
		case wireType == delimited && value <= uint64(len(message)):
			if tag>>3 == want {
				content = message[:value]
			}
			message = message[value:]
		default:
			return number, content
		}
	}
}
