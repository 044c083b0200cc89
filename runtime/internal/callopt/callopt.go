// Package callopt is the inside of resil.CallOption, which package resilhttp makes too.
package callopt

// Option carries one fact about a call's arguments. Its fields are unexported because
// resil.CallOption is defined as this type.
type Option struct {
	name, value   string
	again, rewind func() bool
}

// Key returns an option that gives the value of a key.
func Key(name, value string) Option { return Option{name: name, value: value} }

// Replay returns an option whose function is asked, once for each repeat, whether there may be one.
func Replay(again func() bool) Option { return Option{again: again} }

// Once returns an option that says that an argument can be used only once.
func Once() Option { return Replay(func() bool { return false }) }

// Rewinding returns an option whose function readies an argument for another use, or fails to.
func Rewinding(rewind func() bool) Option { return Option{rewind: rewind} }

// Key returns the option's value if it is the key called name.
func (o Option) Key(name string) (string, bool) { return o.value, o.name == name }

// Again reports whether the option allows another use of the arguments.
func (o Option) Again() bool { return o.again == nil || o.again() }

// Rewind readies the option's argument for another use, and reports whether it could.
func (o Option) Rewind() bool { return o.rewind == nil || o.rewind() }

// ReplayError is returned in place of an attempt whose arguments could not be made again. The
// backend was not reached.
type ReplayError struct{ Err error }

func (e *ReplayError) Error() string { return "resil: cannot repeat the call: " + e.Err.Error() }

func (e *ReplayError) Unwrap() error { return e.Err }
