//go:build !linux

package resilyaml

// arrivals has no record of how files came to be where they are on this system.
type arrivals struct{}

func (*arrivals) follow(string) {}

func (*arrivals) take(string, uint64) (arrival, uint64) { return unknownArrival, 0 }

func (*arrivals) read() {}

func (*arrivals) keepOnly(...snapshot) {}

func (*arrivals) close() {}
