"""The default model: running statistics of a series, mixed into quantiles by a pretrained network."""
