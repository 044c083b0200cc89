package settings

import (
	"testing"
	"time"
)

var durations = map[string]time.Duration{
	"0": 0, "500": 500 * time.Millisecond, "10_000": 10 * time.Second, "+5s": 5 * time.Second, "-5s": -5 * time.Second,
	"7ns": 7, "7us": 7000, "7µs": 7000, "1.5s": 1500 * time.Millisecond, "1m30s": 90 * time.Second, "10 S": 10 * time.Second,
	"2d": 2 * day, "1.5D": 36 * time.Hour, "1d12h": 36 * time.Hour, "36500d": MaxDuration,
	"PT0.5S": 500 * time.Millisecond, "pt1,5s": 1500 * time.Millisecond, "PT1H2M3S": 3723 * time.Second, "P1D": day, "P1DT1M": day + time.Minute,
}

var notDurations = []string{
	"", "s", "1.5", "5sec", "1 000", "1e3", "P", "PT", "P1M", "P1Y", "PT1S2M", "--1s", "+-1s", "-+1s", "1d-1h",
	"36501d", "36500d1ns", "20000d800000h", "9223372036854775807", "99999999999999999999d",
}

func TestParseDuration(t *testing.T) {
	for text, want := range durations {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range notDurations {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	for _, text := range []string{"0s", "7us", "1.5s", "10s", "1m", "10m", "1m30s", "1h", "1h10m", "1h0m5s", "36h", "2d"} {
		if d, _ := ParseDuration(text); FormatDuration(d) != text {
			t.Errorf("got %s, want %s", FormatDuration(d), text)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	for _, text := range notDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if inGo, goErr := time.ParseDuration(text); goErr == nil && inGo.Abs() <= MaxDuration && (err != nil || d != inGo) {
			t.Fatalf("got %v, %v; Go reads %v", d, err, inGo)
		}
		if err != nil {
			return
		}
		if again, err := ParseDuration(FormatDuration(d)); again != d || err != nil || d.Abs() > MaxDuration {
			t.Fatalf("%v reads back as %v, %v", d, again, err)
		}
	})
}
