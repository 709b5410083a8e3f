"""Embeddings of stored series, kept apart from the update path, and the search among them."""
