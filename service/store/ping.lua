#!lua
-- The first line declares a script that may write, so Redis refuses it whenever it would refuse a commit: when it is
-- full, read-only, loading, short of replicas or unable to write to its disk.
return 1
