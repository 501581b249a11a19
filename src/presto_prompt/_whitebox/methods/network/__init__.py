"""The neural score predictor that PRESTO and INSTINCT share, and its kernels."""
