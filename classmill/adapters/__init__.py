"""Thin ways to the one harness, for trainers, agents, Inspect and Harbor."""
