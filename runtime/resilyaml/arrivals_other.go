//go:build !linux

package resilyaml

// notifier has no events to give on this system.
type notifier struct{}

func (*notifier) follow(string) {}

func (*notifier) read() arrivals { return nil }

func (*notifier) close() {}
