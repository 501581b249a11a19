"""Candidates from views: what a model infers from a few exemplars."""
