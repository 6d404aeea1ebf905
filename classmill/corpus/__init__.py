"""Keeping a store's repositories up to date: what to do, doing it, and recording it."""
