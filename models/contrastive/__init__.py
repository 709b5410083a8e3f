"""Encoders that learn from unlabelled series by contrast: TS2Vec, CoST and TF-C."""
