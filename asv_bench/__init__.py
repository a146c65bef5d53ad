"""Benchmarks: the asv suite, and the race against peers."""
