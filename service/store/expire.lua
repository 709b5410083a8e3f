#!lua flags=allow-oom
-- Deletes several series, each only if nobody has written to it since it was found idle.
-- KEYS: for each series its state, hash, tail and lease. ARGV: for each its token. Answers for each: 1 if it is gone.
--#include token
local gone = {}
for i = 1, #KEYS / 4 do
  gone[i] = token_of(KEYS[4 * i - 3], KEYS[4 * i - 2]) == ARGV[i] and 1 or 0
  if gone[i] == 1 then redis.call('DEL', unpack(KEYS, 4 * i - 3, 4 * i)) end
end
return gone
