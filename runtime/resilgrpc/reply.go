package resilgrpc

import (
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// canRenew reports whether attempts can each have a reply of their own. With a codec other than
// protobuf's, a reply can be of any type.
func canRenew(reply any) bool {
	v := reflect.ValueOf(reply)
	return v.Kind() == reflect.Pointer && !v.IsNil()
}

// newReply returns an empty reply of the caller's type, or failing that the caller's own.
func newReply(like any) any {
	if !canRenew(like) {
		return like
	}
	if message, ok := like.(proto.Message); ok {
		return message.ProtoReflect().New().Interface()
	}
	return reflect.New(reflect.TypeOf(like).Elem()).Interface()
}

// moveReply gives to the content of a reply from newReply, which must not be used again. It copies
// only the top level, so its cost does not grow with the message.
func moveReply(to, from any) {
	if !canRenew(to) {
		return
	}
	message, ok := to.(proto.Message)
	if !ok {
		reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
		return
	}
	proto.Reset(message)
	target, source := message.ProtoReflect(), from.(proto.Message).ProtoReflect()
	source.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
	target.SetUnknown(source.GetUnknown())
}
