"""A bundle: a whole benchmark in one folder, for a machine that has no corpus."""
