"""Resampling schemes, the statistics of each replicate, and intervals."""
