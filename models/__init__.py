"""Forecasting models: arrays in, arrays out. Nothing here knows of HTTP, Redis or timestamps."""
