package balance

import (
	"maps"
	"reflect"
	"sync"
	"weak"
)

// A handleSet remembers the streams and handles that a client has returned, without keeping them
// alive. One that the garbage collector has freed is no longer in use.
type handleSet struct {
	mu      sync.Mutex
	members map[weak.Pointer[byte]]struct{}
	pruneAt int
}

// add reports false for a handle that is no pointer. A channel, for one, is held by its sender too, so that
// its being alive says nothing of the caller, and an iterator can be freed while it runs.
func (s *handleSet) add(handle any) bool {
	v := reflect.ValueOf(handle)
	if v.Kind() != reflect.Pointer || v.Type().Elem().Size() == 0 {
		return false
	}
	member := weak.Make((*byte)(v.UnsafePointer()))
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.members) >= s.pruneAt {
		s.prune()
	}
	s.members[member] = struct{}{}
	return true
}

// prune forgets the handles that have been freed. s.mu is held.
func (s *handleSet) prune() {
	const fewest = 64
	if s.members == nil {
		s.members = map[weak.Pointer[byte]]struct{}{}
	}
	maps.DeleteFunc(s.members, func(member weak.Pointer[byte], _ struct{}) bool { return member.Value() == nil })
	s.pruneAt = max(2*len(s.members), fewest)
}

func (s *handleSet) anyReachable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prune()
	return len(s.members) > 0
}
