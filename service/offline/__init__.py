"""Forecasts and backtests of a file, with no server, through the same timeline and forecaster."""
