#!lua flags=no-writes
-- Reads several series at one instant.
-- KEYS: for each series its state, hash, tail and lease. ARGV: for each the known token. Last, how much to read:
-- 'log', 'state', or the length of the header.
-- Answers for each: 0 if it does not exist, 1 if the known token still holds, or its token and its parts.
--#include token
local depth, found = ARGV[#ARGV], {}

-- A key that is missing, or of the wrong type, is empty: the checksums tell, and the other series go on.
local function read(...)
  local content = redis.pcall(...)
  if type(content) == 'table' and not string.find(content.err, 'WRONGTYPE') then error(content) end
  return type(content) == 'string' and content or ''
end

for i = 1, #KEYS / 4 do
  local state, hash, tail = unpack(KEYS, 4 * i - 3, 4 * i - 1)
  local token = token_of(state, hash)
  if token == '' then
    found[i] = 0
  elseif token == ARGV[i] then
    found[i] = 1
  elseif depth == 'state' then
    found[i] = {token, read('GET', state), read('HGET', hash, 'definition')}
  elseif depth == 'log' then
    local archive, snapshot = read('HGET', hash, 'archive'), read('HGET', hash, 'snapshot')
    found[i] = {token, read('GET', state), read('HGET', hash, 'definition'), archive, snapshot, read('GET', tail)}
  else
    found[i] = {token, read('GETRANGE', state, 0, depth - 1)}
  end
end
return found
