package resilredis_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/resil"
)

// stored is the contents of a server: the fields of each hash, and the scores of each sorted set.
type stored struct {
	Hashes map[string]map[string]string `json:"hashes"`
	Sets   map[string]map[string]int64  `json:"sortedSets"`
}

// readFixture returns what version 1 of the format stores. The file must never change: replicas of
// two releases meet in one Redis during every upgrade. A format that differs needs other keys.
func readFixture(t *testing.T) stored {
	data, err := os.ReadFile("testdata/v1.json")
	check(t, err)
	var s stored
	check(t, json.Unmarshal(data, &s))
	return s
}

// The instances of the fixture. The limiter's period ends in 2070.
func fixtureInstances(t *testing.T, r *replica) (*resil.Pipeline, *resil.CircuitBreaker) {
	scope := r.Scope("eu/west")
	p, err := scope.Pipeline("mail.Sender.Send", resil.UseRateLimiter(
		"store=redis", "key=tenant", "limitForPeriod=10", "limitRefreshPeriod=876000h", "permits=7", noWait))
	check(t, err)
	_, err = scope.Pipeline("mail", resil.UseCircuitBreaker("store=redis", "consecutiveFailures=1", "waitDurationInOpenState=876000h"))
	check(t, err)
	cb, err := scope.CircuitBreaker("mail")
	check(t, err)
	return p, cb
}

func TestReadsVersion1(t *testing.T) {
	server, fixture := start(t), readFixture(t)
	client := connect(t, server.Addr)
	for key, fields := range fixture.Hashes {
		check(t, client.HSet(t.Context(), key, fields).Err())
	}
	for key, scores := range fixture.Sets {
		for member, score := range scores {
			check(t, client.ZAdd(t.Context(), key, redis.Z{Member: member, Score: float64(score)}).Err())
		}
	}
	p, cb := fixtureInstances(t, newReplica(t, server.Addr))
	if err := call(t.Context(), p, resil.Key("tenant", "{a}: b")); !errors.Is(err, resil.ErrRateLimited) {
		t.Errorf("7 permits of the 3 left: %v", err)
	}
	awaitState(t, resil.StateOpen, cb)
	awaitState(t, resil.StateForcedOpen, cb.ForKey("host:443"))
	equal(t, "another key", cb.ForKey("other").State(), resil.StateClosed)
}

func TestWritesVersion1(t *testing.T) {
	server, fixture := start(t), readFixture(t)
	client := connect(t, server.Addr)
	r := newReplica(t, server.Addr)
	p, cb := fixtureInstances(t, r)
	check(t, call(t.Context(), p, resil.Key("tenant", "{a}: b")))
	cb.Reset()
	finish(t, cb, errBackend)
	check(t, cb.ForKey("host:443").TransitionTo(resil.StateForcedOpen))
	awaitCount(t, client, 1)
	check(t, r.store.Close())

	want := slices.Concat(slices.Collect(maps.Keys(fixture.Hashes)), slices.Collect(maps.Keys(fixture.Sets)))
	keys := client.Keys(t.Context(), "*").Val()
	equal(t, "the keys", fmt.Sprint(slices.Sorted(slices.Values(keys))), fmt.Sprint(slices.Sorted(slices.Values(want))))
	for _, key := range keys {
		if ttl := client.PTTL(t.Context(), key).Val(); ttl <= 0 {
			t.Errorf("%s never expires", key)
		}
	}
	// Times differ from run to run, but not their units.
	times, names := regexp.MustCompile(`\d{13,}`), regexp.MustCompile(`[A-Z2-7]{26}`)
	shape := func(v any) string {
		return times.ReplaceAllStringFunc(names.ReplaceAllString(fmt.Sprint(v), "name"), func(n string) string { return fmt.Sprintf("<%d digits>", len(n)) })
	}
	for key, fields := range fixture.Hashes {
		equal(t, key, shape(client.HGetAll(t.Context(), key).Val()), shape(fields))
	}
	for key, scores := range fixture.Sets {
		got := map[string]int64{}
		for _, z := range client.ZRangeWithScores(t.Context(), key, 0, -1).Val() {
			got[fmt.Sprint(z.Member)] = int64(z.Score)
		}
		equal(t, key, shape(got), shape(scores))
	}
}

func TestOldRecordsAreSweptAndForcedOnesRenewed(t *testing.T) {
	server := start(t)
	client := connect(t, server.Addr)
	ago := func(d time.Duration) int64 { return time.Now().Add(-d).UnixMicro() }
	hour, month := ago(time.Hour), ago(30*24*time.Hour)
	for field, text := range map[string]string{
		"key:over":       fmt.Sprintf("OPEN %d 0 %d", hour, hour),
		"key:open":       fmt.Sprintf("OPEN %d 0 %d", hour, ago(-time.Hour)),
		"key:reset":      fmt.Sprintf("CLOSED %d %d 0", hour, hour),
		"key:long+reset": fmt.Sprintf("CLOSED %d %d 0", month, month),
		"key:forced":     fmt.Sprintf("FORCED_OPEN %d %d 0", month, month),
	} {
		check(t, client.HSet(t.Context(), breakerKey, "born", month, "revision", hour, "swept", hour, field, text).Err())
		check(t, client.ZAdd(t.Context(), breakerKey+":log", redis.Z{Member: field, Score: float64(hour)}).Err())
	}
	check(t, client.Expire(t.Context(), breakerKey, time.Hour).Err())
	awaitState(t, resil.StateForcedOpen, newReplica(t, server.Addr).breaker().ForKey("forced"))
	equal(t, "the fields left", fmt.Sprint(client.ZRange(t.Context(), breakerKey+":log", 0, -1).Val()), "[key:forced key:open key:reset]")
	if ttl := client.TTL(t.Context(), breakerKey).Val(); ttl < 6*24*time.Hour {
		t.Errorf("the hash expires in %v", ttl)
	}
}
