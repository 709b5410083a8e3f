"""Watching a series for drift and anomalies, at a constant cost an observation, whatever its model."""
