"""Know a command that has run to its end before, without loading all that it would use."""

import json
from contextlib import suppress
from typing import Any

from classmill.core.settings import Settings
from classmill.store.journal import digest
from classmill.store.store import Store
from classmill.version import __version__


class Repeat:
    """It is the same if its flags and settings are, and all that the store holds for it."""

    def __init__(self, store: Store, settings: Settings, name: str, asked: object) -> None:
        self._store, self._name = store, name
        self._key = f"outcomes/{digest(name)}-summary.json"  # which goes with its journal
        manifest = store.manifest()
        others = {k: v["label"] for k, v in manifest.get("benchmarks", {}).items() if k != name}
        held = manifest["repositories"], others, store.backend.folders("releases")
        self._inputs = digest([__version__, settings, asked, held])

    def _state(self) -> str:
        """With what the command itself stores. A longer survey may give it more to do."""
        manifest = self._store.manifest()
        own = manifest.get("benchmarks", {}).get(self._name)
        return digest([self._inputs, own, manifest.get("surveys")])

    def summary(self) -> dict[str, Any] | None:
        with suppress(ValueError, LookupError):
            earlier = json.loads(self._store.backend.read(self._key) or b"")
            files = self._store.manifest()["benchmarks"][self._name]["files"]
            if earlier["state"] == self._state() and not self._store.damaged(list(files.values())):
                return {**earlier["summary"], "flow_run_id": None}
        return None

    def remember(self, summary: dict[str, Any]) -> None:
        record = {"state": self._state(), "summary": summary}
        text = json.dumps(record, default=lambda moment: moment.isoformat())
        self._store.backend.write(self._key, text.encode())
