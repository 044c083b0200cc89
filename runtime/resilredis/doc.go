// Package resilredis shares rate limits and circuit breaker states among the replicas of a
// program, through Redis or Valkey. Give a [Store] to [resil.WithStore], and say store=redis on
// the limiters and breakers to share.
//
// If Redis fails, calls get no error from it. Limiters go on with a local share of their limit,
// breakers go on alone, the registry emits [resil.EventStoreLost], and sharing resumes by itself.
//
// [Hook] is for the opposite job: it guards a program's own use of Redis with a pipeline.
//
// The rest of this comment is for anyone who must read the keys or change the protocol.
//
// # Limits
//
// A busy replica takes spare permits in batches: about what it would use in 100ms, and at most 1%
// of the limit divided by the number of replicas. They lapse with their period.
//
// Calls that need Redis at the same time share round trips: up to 4 under way to each shard, each
// for up to 128 keys. A replica that knows the limit is spent refuses without one. While more keys
// are queued, a call that is a second past its timeoutDuration is refused; a longer [WithTimeout]
// replaces that second.
//
// A permit counts in the period for which Redis gave it. A weighted call may draw on the end of
// one period and the start of the next. If the server's clock steps back, the period lasts that
// much longer.
//
// The timeout is counted in 25 steps, each of which lets waiting goroutines go first. So a starved
// process reads its replies late and keeps to the shared limit, but is slow to notice a Redis that
// hangs just then. A round trip that meets one of the client's own timeouts is made again, which
// can waste permits and never gives out too many.
//
// A lost shard is tried several times a second. Once it answers, each replica reports the permits
// that it used alone and, if the shard has lost data, the counts that it last saw. Until two
// seconds after the last report, calls for a period that may have lost its count must also fit in
// the local share, and so must all calls of a replica that had its full share.
//
// # Breakers
//
// When two changes of state cross, the later one wins, however late it arrives. But only a change
// by hand ends FORCED_OPEN, DISABLED or METRICS_ONLY, and a recovery ends only an opening that its
// replica has seen.
//
// A new replica takes the state one round trip after its constructor returns, and tells the others
// nothing. An initialState is local, and one of those three states yields only to a change by hand.
//
// A starved process may miss the answer to a ping on its subscription. Its breakers then emit
// STORE_LOST until it has subscribed again.
//
// Change a breaker through TransitionTo or Reset, not in Redis: running replicas restore what is
// deleted.
//
// # Stored format
//
// This is version 1, the v1 in every key. Later releases keep reading and writing it, so replicas
// of different releases can share a server. Names, scopes and keys are URL query escaped, so they
// cannot collide or choose a hash slot. Times are microseconds on the server's clock.
//
//	PREFIX:v1:limiter:{NAME:SCOPE}
//	PREFIX:v1:limiter:{NAME:SCOPE:KEY}
//
// A hash that expires 1s after its end. The fields start, end, limit and used describe the latest
// period drawn on; born and restored serve to repair a lost count.
//
//	PREFIX:v1:breaker:{NAME:SCOPE}
//
// A hash of records that expires 7 days after the last replica stops. The field all is the last
// change by hand of every key, base is the breaker without a key, and key:KEY is that of one key.
// It also has born, revision and swept.
//
// A record is "STATE AT HAND UNTIL": the state, when it was entered, when a person last changed
// it, and when an opening ends. It is dropped a minute or two after it has run its course, or 7
// days after a change by hand.
//
//	PREFIX:v1:breaker:{NAME:SCOPE}:log
//
// A sorted set of those fields, by the revision that wrote each. It expires with the hash.
//
//	PREFIX:v1:replicas
//	PREFIX:v1:replicas:N
//
// A sorted set of the replicas that have shared limiters, by their last heartbeat in milliseconds.
// It expires 10s after the last heartbeat. A cluster has one for each shard, where N is the lowest
// number that puts the key on that shard.
//
//	PREFIX:v1:changes
//
// A channel. It carries the names of keys that have changed, and "KEY:restoring" while a replica
// reports its counts to the shard whose heartbeats are in KEY.
package resilredis
