#!lua flags=no-writes
-- Reads several series at one instant.
-- KEYS: for each series its state, hash, tail and lease. ARGV: whether to read logs, then each known token.
-- Answers for each: 0 if it does not exist, 1 if the known token still holds, or its parts.
local with_log, found = ARGV[1] == '1', {}
for i = 1, #KEYS / 4 do
  local state, hash, tail = unpack(KEYS, 4 * i - 3, 4 * i - 1)
  local token = redis.call('GETRANGE', state, 8, 15)
  if token == '' then
    found[i] = 0
  elseif with_log then
    local fields = redis.call('HMGET', hash, 'definition', 'archive', 'snapshot')
    found[i] = {redis.call('GET', state), fields[1], fields[2], fields[3], redis.call('GET', tail) or ''}
  elseif token == ARGV[i + 1] then
    found[i] = 1
  else
    found[i] = {redis.call('GET', state), redis.call('HGET', hash, 'definition')}
  end
end
return found
