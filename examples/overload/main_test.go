package main

import (
	"testing"
	"testing/synctest"
)

func TestProtectionKeepsTheBackendUseful(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bare, adaptive, throttled, err := compare()
		if err != nil {
			t.Fatal(err)
		}
		capacity := bare.offered / 3
		if bare.answered > capacity/4 {
			t.Errorf("bare: %v; the backend was not overloaded", bare)
		}
		if adaptive.answered < capacity*9/10 || adaptive.urgent < adaptive.answered/3 {
			t.Errorf("adaptive: %v", adaptive)
		}
		if throttled.answered < capacity*9/10 || throttled.received > throttled.offered*8/10 {
			t.Errorf("throttled: %v", throttled)
		}
	})
}
