package main

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestStory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := []string{
			"first: [gold for north], error <nil>, backend calls 1",
			"again: [gold for north], error <nil>, backend calls 1",
			"another tenant: [gold for south], error <nil>, backend calls 2",
			"expired, in an outage: [gold for north], error <nil>, backend calls 3",
			"never seen, in an outage: [], error down, backend calls 4",
		}
		if got, err := story(); !slices.Equal(got, want) || err != nil {
			t.Errorf("got %q, %v\nwant %q", got, err, want)
		}
	})
}
