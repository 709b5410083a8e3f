#!lua
-- Writes several series, each only if nobody else has since it was read. The first line makes Redis refuse
-- the whole script when memory is full, so no series is ever half written.
-- KEYS: for each series its state, hash, tail and lease.
-- ARGV: for each the expected token, the new token, the whole state or else a patch to it, the rows to append,
-- the definition if it changed, and the archive and snapshot if the log is rewritten. Last, who is writing.
-- Answers for each: 1 if it is stored, 0 on a conflict, -1 if its log is not there to append to.
--#include token
local function commit(i)
  local state, hash, tail, lease = unpack(KEYS, 4 * i - 3, 4 * i)
  local expected, token, whole, patch, rows, definition, archive, snapshot = unpack(ARGV, 8 * i - 7, 8 * i)
  local current, holder = token_of(state, hash), redis.pcall('GET', lease)
  if current ~= expected or (type(holder) == 'string' and holder ~= ARGV[#ARGV]) then
    -- Finding the new token means that this is a resent commit, whose first copy went through.
    return current == token and 1 or 0
  end
  if archive ~= '' then
    redis.call('HSET', hash, 'archive', archive, 'snapshot', snapshot)
    redis.call('DEL', tail)
  elseif redis.pcall('HEXISTS', hash, 'archive') ~= 1 then
    return -1
  end
  if rows ~= '' and type(redis.pcall('APPEND', tail, rows)) ~= 'number' then return -1 end
  if definition ~= '' then redis.call('HSET', hash, 'definition', definition) end
  if holder then redis.call('DEL', lease) end
  if whole ~= '' then redis.call('SET', state, whole) end
  local at = 1
  while at <= #patch do
    local offset, content, next_at = struct.unpack('<I4I4c0', patch, at) -- c0 is as long as the number before says
    redis.call('SETRANGE', state, offset, content)
    at = next_at
  end
  return 1
end

local stored = {}
for i = 1, #KEYS / 4 do stored[i] = commit(i) end
return stored
