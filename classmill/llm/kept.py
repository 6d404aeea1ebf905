"""The replies that a store keeps. Each is a file of its own at once, and a row of a table later."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from classmill.core.errors import DamagedFileError
from classmill.llm.models import Completion
from classmill.store.frames import read_table
from classmill.store.result_schema import REPLIES
from classmill.store.results import Row, frame_of_rows, put_result, remove_results
from classmill.store.store import Store, new_id

_FOLDER = "replies"
_ROWS_PER_FILE = 20_000
_OF_JOB = "benchmark", "strategy"
_OF_COMPLETION = ["reply", "prompt_tokens", "completion_tokens", "finish_reason"]
_COLUMNS = ["reply_id", "refused_parameters", "reasoned", *_OF_JOB, *_OF_COMPLETION]


class KeptReplies:
    def __init__(self, store: Store, models: Collection[str]) -> None:
        self._store = store
        self._damaged: list[str] = []
        # In this order, a reply that another run is moving into the table is seen at least once.
        rows = list(self._loose().values())
        for name, result in store.manifest().get("replies", {}).items():
            try:
                if result["label"] in models:
                    data = store.get(result["files"]["replies"])
                    rows += read_table(data, REPLIES, _COLUMNS).to_dicts()
            except DamagedFileError:
                self._damaged.append(name)
        # A provider's failure is no answer, so its request is made again.
        rows = [row for row in rows if not _completion(row).is_a_fault]
        self._known = {row["reply_id"]: _completion(row) for row in rows}
        self._jobs = {row["reply_id"]: tuple(row[name] for name in _OF_JOB) for row in rows}

    def _loose(self) -> dict[str, Row]:
        found = {}
        for key in self._store.backend.listing(_FOLDER):
            with suppress(ValueError):  # then it is asked again
                if key.endswith(".json"):
                    found[key] = json.loads(self._store.backend.read(key) or b"")
        return found

    def get(self, reply_id: str) -> Completion | None:
        return self._known.get(reply_id)

    def of_job(self, benchmark: str, strategy: str) -> dict[str, Completion]:
        """Those that earlier runs have kept, by id."""
        return {k: self._known[k] for k, job in self._jobs.items() if job == (benchmark, strategy)}

    def add(self, row: Row) -> None:
        data = json.dumps(row, default=datetime.isoformat).encode()
        self._store.backend.write(f"{_FOLDER}/{row['reply_id']}.json", data)
        self._known[row["reply_id"]] = _completion(row)

    def tabulate(self) -> None:
        """Move the loose replies into the table, those of a run that was killed too."""
        by_model: dict[str, list[Row]] = {}
        for row in (loose := self._loose()).values():
            row["created_at"] = datetime.fromisoformat(row["created_at"])
            by_model.setdefault(row["model"], []).append(row)
        for model, rows in by_model.items():
            for start in range(0, len(rows), _ROWS_PER_FILE):
                frame = frame_of_rows("replies", rows[start : start + _ROWS_PER_FILE])
                put_result(self._store, "replies", new_id(), model, {"replies": frame})
        remove_results(self._store, "replies", self._damaged)
        for key in loose:
            self._store.backend.delete(key)


def _completion(row: Row) -> Completion:
    text, prompt_tokens, tokens, reason = (row[name] for name in _OF_COMPLETION)
    return Completion(
        text, prompt_tokens, tokens, reason, tuple(row["refused_parameters"]), row.get("reasoned")
    )
