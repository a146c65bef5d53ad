"""The asv suite, and the workloads that all benchmarks share."""
