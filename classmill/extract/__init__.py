"""From the bytes of Python files to rows. Mined code is parsed here, never imported or run."""

# Raise this whenever the same files would give other rows: stored repositories are then redone.
EXTRACTOR_VERSION = 2
