"""A local model: tokens or embeddings in, text and features out."""
