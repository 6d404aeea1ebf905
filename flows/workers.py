"""Reach a Dask cluster that is already up, and see that its workers can be used."""

import socket
from typing import Any
from urllib.parse import urlsplit

from classmill.core.errors import ClassmillError, UsageError
from classmill.version import __version__

CONNECT_SECONDS = 15
_WAIT_FOR_WORKERS_SECONDS = 300


def missing_extra() -> UsageError:
    return UsageError(
        'A cluster needs the dask extra. In classmill\'s folder: pip install ".[dask]"'
    )


def unreachable(address: str, error: Exception) -> ClassmillError:
    return ClassmillError(f"Cannot reach the Dask scheduler at {address}: {error}")


def connect(address: str) -> Any:
    """A plain client, for work that Prefect does not record."""
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise missing_extra() from None
    try:
        # For debugging, a client would keep its last thousand messages, of up to a megabyte each.
        with dask.config.set({"distributed.admin.low-level-log-length": 0}):
            return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise unreachable(address, error) from None


def _worker_problem(api_url: str | None, version: str) -> str | None:
    """Why the worker that runs this cannot be used, or None."""
    if version != __version__:
        return f"it has classmill {__version__}, and this machine has {version}"
    if api_url is None:
        return None
    address = urlsplit(api_url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection((address.hostname, port), CONNECT_SECONDS).close()
    except OSError:
        return "it cannot reach the Prefect server. Set PREFECT_API_URL to one that it can reach"
    return None


def check_workers(client: Any, address: str, api_url: str | None) -> None:
    """`api_url` is the Prefect server that they must reach, if there is one."""
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
        problems = client.run(_worker_problem, api_url, __version__)
    except TimeoutError:
        raise ClassmillError(f"The Dask cluster at {address} has no workers.") from None
    except ImportError as error:
        raise ClassmillError(f"Install classmill on every Dask worker: {error}") from None
    for worker, problem in problems.items():
        if problem:
            raise ClassmillError(f"The Dask worker {worker} cannot be used: {problem}.")
