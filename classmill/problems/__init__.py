"""The record of a problem, what a solver is shown of it, and benchmarks of them."""
