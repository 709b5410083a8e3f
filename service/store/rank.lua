#!lua
-- Writes entries of the fleet index, each unless the index already has one of a later version.
-- KEYS: one hash. ARGV: pairs of an id and its entry, which starts with the version, most significant byte first.
for i = 1, #ARGV, 2 do
  local held = redis.call('HGET', KEYS[1], ARGV[i])
  if not held or #held ~= #ARGV[i + 1] or struct.unpack('>I8', held) <= struct.unpack('>I8', ARGV[i + 1]) then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
