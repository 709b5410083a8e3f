"""Trained models: an encoder that reads a window of recent steps, on the shared filter."""
