"""Rewrites of a cut that keep its behaviour: marks for coverage, and disguises."""
