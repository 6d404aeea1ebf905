"""Readers and writers of a problem."""
