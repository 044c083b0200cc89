-- Counts the replicas that have shared limiters.
--
-- KEYS  the sorted set of replicas, each with the time of its last beat in milliseconds
-- ARGV  the caller's name, how many milliseconds a beat lasts, the channel
-- Reply the number of replicas, and 1 if the caller was not among them
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local added = redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
if added == 1 then redis.pcall('PUBLISH', ARGV[3], KEYS[1]) end
return {redis.call('ZCARD', KEYS[1]), added}
