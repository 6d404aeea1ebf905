"""A file to which a `Grader` appends its verdicts, and from which `bench calibrate` reads them."""

import fcntl
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import DecodeError, Struct, ValidationError, convert, structs

from classmill.core.errors import ClassmillError, UsageError

_START = '{"rollout_id"'


class Rollout(Struct):
    """A row of the table `rollouts`."""

    rollout_id: str
    task_id: str
    problem_hash: str
    model: str
    evaluator_version: int
    passed: bool
    failure_kind: str | None = None
    tests_total: int | None = None
    failed_tests: list[str] | None = None


class RolloutFile:
    """Several threads and processes may share one."""

    def __init__(self, path: Path, model: str | None) -> None:
        self._path, self._model = path.absolute(), model or path.stem
        self.append([])  # so that a path that cannot be written is refused at once

    def append(self, verdicts: Iterable[Mapping[str, object]]) -> None:
        own = ({"rollout_id": os.urandom(10).hex(), "model": self._model, **v} for v in verdicts)
        lines = (json.dumps(structs.asdict(convert(one, Rollout))) + "\n" for one in own)
        try:
            with self._path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if file.seek(0, os.SEEK_END):  # a writer that was killed has left half a line
                    file.seek(-1, os.SEEK_END)
                    file.write(b"" if file.read(1) == b"\n" else b"\n")
                file.write("".join(lines).encode())
        except OSError as error:
            raise ClassmillError(f"Cannot append to {self._path}: {error.strerror}.") from None


def rollouts_in(paths: Sequence[Path]) -> tuple[list[Rollout], int]:
    """With the number of lines that were cut off as they were written."""
    from classmill.core.textfiles import read_text

    found, torn = [], 0
    for path in paths:
        for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
            try:
                found += [convert(json.loads(line), Rollout)] if line else []
            except (ValueError, RecursionError, DecodeError) as error:
                is_ours = line.startswith(_START) or _START.startswith(line)
                is_whole = isinstance(error, ValidationError) or "Extra data" in str(error)
                if is_whole or not is_ours:
                    raise UsageError(
                        f"{path}, line {number}: this is no verdict that a Grader has written "
                        f"({error}). Score answers with `classmill eval`."
                    ) from None
                torn += 1
    return found, torn
