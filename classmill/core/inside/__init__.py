"""What also runs without classmill: see `classmill.sandbox.inside`."""
