"""Language models for the tests and benchmarks of `whydiff generate`."""
