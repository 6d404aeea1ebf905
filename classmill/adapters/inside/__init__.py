"""What runs beside an agent's work: see `classmill.sandbox.inside`."""
