"""Running requests: in batches, against the store, with a cache that owns nothing."""
