"""The commands of `classmill bench`."""
