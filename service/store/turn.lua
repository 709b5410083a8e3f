#!lua flags=allow-oom
-- Lets one worker of all do a chore, even when memory is full, since the chore may be what frees it.
-- KEYS: the turn. ARGV: its milliseconds. Answers 1 to the worker that gets it.
return redis.call('SET', KEYS[1], '', 'NX', 'PX', ARGV[1]) and 1 or 0
