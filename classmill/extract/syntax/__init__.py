"""Decoding and parsing that give one answer on every supported interpreter."""
