"""Training of the models, and the synthetic series that the shipped one learns from."""
