"""Reference Materials, what a Benchmark covers, and drafting Cases for its gaps."""
