"""The methods that the paper compares PRESTO with."""
