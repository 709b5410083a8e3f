"""What a contrastive encoder is used for: embeddings, classes and anomaly scores."""
