package main

import (
	"testing"
	"testing/synctest"
)

func TestTheTailIsCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const want = "slowest of 100 calls: 300ms plain, 22ms hedged, for 105 backend calls"
		if got, err := compare(); got != want || err != nil {
			t.Errorf("got %q, %v\nwant %q", got, err, want)
		}
	})
}
