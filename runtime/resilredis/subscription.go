package resilredis

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// subscribe starts to follow the store's channel. A message is only the name of a key that has
// changed, and the reader asks Redis for the rest. So a late, doubled or foreign message costs a
// round trip and changes nothing; channels, unlike keys, are common to all of a server's databases.
func (c *conn) subscribe() {
	c.subscribed.Do(func() {
		c.spawn(func() {
			for {
				err := c.follow()
				if c.ctx.Err() != nil {
					return
				}
				c.breakers.hearing(fmt.Errorf("channel %s: %w", c.keys.channel(), err))
				c.limits.wake.ring()
				if clock.Sleep(c.ctx, retryEvery) != nil {
					return
				}
			}
		})
	})
}

// follow passes on messages until the subscription fails or stops answering pings.
func (c *conn) follow() error {
	sub := c.client.Subscribe(c.ctx, c.keys.channel())
	defer sub.Close()
	defer context.AfterFunc(c.ctx, func() { sub.Close() })()
	for awaited := true; ; {
		message, err := sub.ReceiveTimeout(c.ctx, c.patience())
		quiet := errors.Is(err, os.ErrDeadlineExceeded)
		if quiet && !awaited {
			err = sub.Ping(c.ctx)
		}
		if err != nil {
			return err
		}
		awaited = quiet
		switch m := message.(type) {
		case *redis.Subscription:
			c.breakers.hearing(nil)
			c.limits.wake.ring()
		case *redis.Message:
			if m.Payload == c.keys.replicas() {
				c.limits.wake.ring()
			} else {
				c.breakers.changed(m.Payload)
			}
		}
	}
}
