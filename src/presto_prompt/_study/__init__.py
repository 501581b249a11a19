"""The paper's study, recorded landscapes, and speed benchmarks."""
