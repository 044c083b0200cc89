package resilredis

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/resil"
)

// retryEvery is how often a lost store is tried again.
const retryEvery = 200 * time.Millisecond

// Store is a [resil.Store] on Redis. It is safe for concurrent use, and stands for one replica.
type Store struct{ core *core }

var _ resil.Store = (*Store)(nil)

// Option configures [New].
type Option struct{ apply func(*core) error }

// WithPrefix replaces "resil" at the start of every key. Processes share with those that have the
// same prefix, so give each service and environment on one Redis its own. A prefix is made of
// ASCII letters, digits and the characters _ - . and :.
func WithPrefix(prefix string) Option {
	return Option{func(c *core) (err error) {
		c.keys, err = newKeyspace(prefix)
		return err
	}}
}

// WithTimeout sets how long Redis may take over a round trip before the store counts as lost and
// calls go on under the local share. Time that the process spends waiting for a CPU, or a call
// behind other calls, does not count. The default is 250ms.
func WithTimeout(timeout time.Duration) Option {
	return Option{func(c *core) error {
		if timeout < time.Millisecond || timeout > time.Minute {
			return fmt.Errorf("the timeout is %v, but must be from 1ms to 1m", timeout)
		}
		c.timeout = timeout
		return nil
	}}
}

// New returns a store on a single server, a Sentinel group or a cluster. It does not wait for
// Redis, so a program can start while Redis is down. Close the store before the client.
func New(client redis.UniversalClient, options ...Option) (*Store, error) {
	if v := reflect.ValueOf(client); client == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("resilredis: the client is nil")
	}
	if _, isRing := client.(*redis.Ring); isRing {
		return nil, errors.New("resilredis: a Ring does not carry messages between its shards; use a Client or a ClusterClient")
	}
	c := &core{client: client, clock: share.NewClock(), timeout: 250 * time.Millisecond}
	for _, option := range append([]Option{WithPrefix("resil")}, options...) {
		if option.apply == nil {
			continue
		}
		if err := option.apply(c); err != nil {
			return nil, fmt.Errorf("resilredis: %w", err)
		}
	}
	if client, isCluster := client.(*redis.ClusterClient); isCluster {
		c.cluster = newCluster(client)
	}
	c.ctx, c.cancel = context.WithCancel(context.WithValue(context.Background(), storeTraffic{}, true))
	c.limiters, c.breakers = newLimiters(c), &breakers{core: c, sets: map[string]*breakerSet{}}
	return &Store{c}, nil
}

// Sharing implements [resil.Store]. It is for the registry alone.
func (s *Store) Sharing() sharedState {
	if s == nil || s.core == nil {
		return nil
	}
	return s.core
}

// sharedState keeps the name of an internal package out of the documentation.
type sharedState = share.Store

// Close sends the breakers' last changes, ends the store's goroutines and waits for them; with a
// Redis that hangs, that takes up to the client's read timeout. It leaves the client open.
// Limiters then keep to their local share, and breakers to themselves.
//
// The error is always nil. Do not call Close from a listener, which may run on those goroutines.
func (s *Store) Close() error {
	c := s.core
	c.limiters.close()
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
	return nil
}

// core is what the parts of a store have in common.
type core struct {
	client   redis.UniversalClient
	cluster  *cluster // nil unless the client is a cluster's
	keys     keyspace
	timeout  time.Duration
	clock    *share.Clock
	limiters *limiters
	breakers *breakers

	subscribed sync.Once
	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	mu         sync.Mutex // keeps running from growing once ctx has ended
	running    sync.WaitGroup
}

// Limiter implements share.Store.
func (c *core) Limiter(in share.Instance, rate share.Rate) share.Limiter {
	defer c.subscribe()
	return c.limiters.join(in, rate)
}

// Breaker implements share.Store.
func (c *core) Breaker(in share.Instance, changed func()) share.Breaker {
	defer c.subscribe()
	return c.breakers.join(in, changed)
}

// spawn runs work on a goroutine that Close waits for, unless the store is closed.
func (c *core) spawn(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(work)
	return true
}

// backgroundTimeout is the timeout for work that no call waits for. It also limits how long an
// overdue call stays in a crowded queue.
func (c *core) backgroundTimeout() time.Duration { return max(c.timeout, time.Second) }

// A signal wakes one goroutine. Signals that are sent while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns after a signal or after d, and reports whether ctx is still alive.
func (s signal) wait(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A healthListener tells an instance of each loss and recovery once. One goroutine uses it at a time.
type healthListener struct {
	notify func(error)
	lost   bool
}

func (l *healthListener) update(err error) {
	if lost := err != nil; lost != l.lost && l.notify != nil {
		if l.lost = lost; lost {
			err = fmt.Errorf("resilredis: %w", err)
		}
		l.notify(err)
	}
}

// micros is a time on the server's clock, in microseconds since 1970, or a span of such time.
// Lua's numbers hold these exactly.
type micros int64

func toMicros(d time.Duration) micros { return micros(d.Microseconds()) }

func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }
