"""Series in Redis, and the Redis that Motecast runs itself."""
