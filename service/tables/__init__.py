"""Files of series in, and tables of forecasts out."""
