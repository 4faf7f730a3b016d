"""What the Python tests, the demo and the benchmarks share."""
