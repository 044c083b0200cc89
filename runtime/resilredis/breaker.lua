-- Takes a replica's moves of one breaker and its keys, and returns what the replica has not seen.
--
-- KEYS  the hash of records, and the sorted set of their fields by the revision that last wrote each
-- ARGV  the channel; the born and revision that the caller last saw, or -1 0 to read everything;
--       then for each move its field, its record, and the time of the last record that its
--       breaker had seen
-- Reply now, born, revision, what follows; then fields and their records, '' for one that is gone.
--       What follows is 'some', 'all', or 'lost' if the hash is not the one that the caller knew,
--       and then no move was taken.
--
-- A record is "state at hand until"; see record.go. Times are microseconds on the server's clock.
local MINUTE = 60 * 1000000
local WEEK = 7 * 24 * 60 * MINUTE
local MOST = 10000 -- records; beyond it, the openings of more keys stay with their replicas
local FORCED = {DISABLED = true, FORCED_OPEN = true, METRICS_ONLY = true}

local hash, log = KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local function int(n) return string.format('%.0f', n) end

local function parse(text)
  local state, at, hand, stop = string.match(text or '', '^(%S+) (%d+) (%d+) (%d+)')
  return state and {state = state, at = tonumber(at), hand = tonumber(hand), stop = tonumber(stop)}
end

local meta = redis.call('HMGET', hash, 'born', 'revision', 'swept', 'all')
local born, revision, swept = tonumber(meta[1]) or 0, tonumber(meta[2]) or 0, tonumber(meta[3]) or 0
local all = parse(meta[4])
local seenBorn, since = tonumber(ARGV[2]), tonumber(ARGV[3])
if seenBorn > 0 and (seenBorn ~= born or since > revision) then return {int(now), '0', '0', 'lost'} end

-- A person ends a forced state or starts one, whatever the breakers have found meanwhile.
-- Otherwise the later move wins.
local function beats(a, b)
  if FORCED[a.state] or FORCED[b.state] then return a.hand > b.hand end
  return a.at > b.at
end

-- A move by hand is kept long, since it overrules a replica that comes back with the state before it.
local function matters(field, r)
  local ownHand = field == 'all' or not all or r.hand > all.hand
  return FORCED[r.state] or ownHand and r.hand + WEEK > now or math.max(r.at, r.stop) + MINUTE > now
end

local function drop(unwanted)
  local fields = redis.call('HGETALL', hash)
  for i = 1, #fields, 2 do
    local r = parse(fields[i + 1])
    if r and unwanted(fields[i], r) then
      redis.call('HDEL', hash, fields[i])
      redis.call('ZREM', log, fields[i])
    end
  end
end

if born > 0 and now - swept > MINUTE then
  drop(function(field, r) return not matters(field, r) end)
  redis.call('HSET', hash, 'swept', int(now))
end

local function acceptable(field, r, basis, own)
  local current = own or all
  local byHand = r.hand == r.at
  local optional = not own and field ~= 'base' and r.hand <= (all and all.hand or 0)
  if not matters(field, r) or optional and redis.call('ZCARD', log) >= MOST then return false end
  -- A recovery ends only an opening that its breaker has seen.
  return not current or beats(r, current) and (byHand or r.state ~= 'CLOSED' or basis >= current.at)
end

local wrote = false
for i = 4, #ARGV, 3 do
  local field, r = ARGV[i], parse(ARGV[i + 1])
  local own = parse(redis.call('HGET', hash, field))
  if acceptable(field, r, tonumber(ARGV[i + 2]), own) then
    if not wrote then wrote, revision = true, math.max(now, revision + 1) end
    r.hand = math.max(r.hand, (own or all or r).hand)
    if field == 'all' then
      all = r
      drop(function(_, other) return beats(r, other) end)
    end
    redis.call('HSET', hash, field, table.concat({r.state, int(r.at), int(r.hand), int(r.stop)}, ' '))
    redis.call('ZADD', log, int(revision), field)
  end
end
if wrote then
  if born == 0 then
    born = now
    redis.call('HSET', hash, 'born', int(born), 'swept', int(now))
  end
  redis.call('HSET', hash, 'revision', int(revision))
  redis.pcall('PUBLISH', ARGV[1], hash)
end
redis.call('PEXPIRE', hash, int(WEEK / 1000))
redis.call('PEXPIRE', log, int(WEEK / 1000))

-- A move of all keys drops records, which only a whole reading shows.
local reply = {int(now), int(born), int(revision), 'some'}
if seenBorn ~= born or since == 0 or (tonumber(redis.call('ZSCORE', log, 'all')) or 0) > since then since, reply[4] = 0, 'all' end
for _, field in ipairs(redis.call('ZRANGEBYSCORE', log, '(' .. int(since), '+inf')) do
  reply[#reply + 1] = field
  reply[#reply + 1] = redis.call('HGET', hash, field) or ''
end
return reply
