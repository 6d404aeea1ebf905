"""What a cluster's worker keeps between repositories."""

import atexit
import threading

from classmill.core.errors import StoreError
from classmill.core.settings import Settings
from classmill.extract.pool import ParserPool
from classmill.store.store import Store

_lock = threading.Lock()
_pools: dict[int, ParserPool] = {}


def worker_resources(settings: Settings, lease_key: str) -> tuple[Store, ParserPool]:
    store = Store.open(settings)
    # Without this check, a folder of the same name on another disk would swallow the shards.
    if store.backend.read(lease_key) is None:
        raise StoreError(
            f"A Dask worker does not see the same {store.location} as this machine. "
            "Put the store on S3, or in a folder that all of them share."
        )
    with _lock:
        if settings.worker_count not in _pools:
            _pools[settings.worker_count] = ParserPool(settings.worker_count)
            atexit.register(_pools[settings.worker_count].close)
        return store, _pools[settings.worker_count]
