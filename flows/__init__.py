"""Prefect flows, and the server that records them."""

import classmill.tasks  # noqa: F401  (it turns telemetry off before Prefect is imported)
