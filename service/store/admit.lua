#!lua
-- Adds ids to a set for as long as it is under a cap.
-- KEYS: the set. ARGV: the cap, then the ids. Answers with those that are now in it.
local admitted = {}
for i = 2, #ARGV do
  if redis.call('SISMEMBER', KEYS[1], ARGV[i]) == 1 or redis.call('SCARD', KEYS[1]) < tonumber(ARGV[1]) then
    redis.call('SADD', KEYS[1], ARGV[i])
    admitted[#admitted + 1] = ARGV[i]
  end
end
return admitted
