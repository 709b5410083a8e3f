"""Sending files and query results to a server. Loads neither torch nor numba."""
