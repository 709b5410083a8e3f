"""Series from Prometheus: pushed by remote write, or pulled by a range query."""
