"""Errors that the models raise."""


class ModelError(Exception):
    """A model cannot be loaded, trained or run. The message says why, and what to do."""
