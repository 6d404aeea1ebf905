"""What also runs in an exported task: see `classmill.sandbox.inside`."""
