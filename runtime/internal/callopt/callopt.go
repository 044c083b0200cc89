// Package callopt is the inside of resil.CallOption, which package resilhttp makes too.
package callopt

// Option carries one fact about a call's arguments. Its fields are unexported because
// resil.CallOption is defined as this type.
type Option struct {
	name, value string
	again       func() bool
}

// Key returns an option that gives the value of a key.
func Key(name, value string) Option { return Option{name: name, value: value} }

// Replay returns an option whose function is asked before the arguments are used once more. It
// readies them, or returns false if they are spent.
func Replay(again func() bool) Option { return Option{again: again} }

// Key returns the option's value if it is the key called name.
func (o Option) Key(name string) (string, bool) { return o.value, o.name == name }

// Again readies the option's argument for another use, and reports whether it could.
func (o Option) Again() bool { return o.again == nil || o.again() }

// ReplayError is returned in place of an attempt whose arguments could not be made again. The
// backend was not reached.
type ReplayError struct{ Err error }

func (e *ReplayError) Error() string { return "resil: cannot repeat the call: " + e.Err.Error() }

func (e *ReplayError) Unwrap() error { return e.Err }
