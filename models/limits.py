"""Limits of the models, apart so that they can be read without loading any."""

MAX_HORIZON = 4096
