"""Read a file of records: a JSON list, or JSON Lines."""

import json
from pathlib import Path
from typing import Any

from classmill.core.errors import UsageError
from classmill.core.textfiles import read_text

Record = dict[str, Any]


def read_records(path: Path, noun: str) -> list[tuple[str, Record]]:
    """The file's objects, each after its place, such as "answers.jsonl, line 3"."""
    text = read_text(path)
    start = text.lstrip()
    # One object over several lines is no more JSON Lines than a list is.
    if start.startswith("[") or start.partition("\n")[0].strip() == "{":
        whole = _decoded(text, path, 0)
        listed = whole if isinstance(whole, list) else [whole]
        found = [(f"{path}, {noun} {number}", one) for number, one in enumerate(listed, 1)]
    else:
        lines = ((number, line) for number, line in enumerate(text.split("\n")) if line.strip())
        found = [(f"{path}, line {n + 1}", _decoded(line, path, n)) for n, line in lines]
    if not found:
        raise UsageError(f"{path} is empty: it holds no {noun}.")
    for place, record in found:
        if not isinstance(record, dict):
            raise UsageError(
                f"{place}: expected a JSON object, but found {json.dumps(record)[:40]}."
            )
    return found


def _decoded(text: str, path: Path, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {lines_before + error.lineno}, column {error.colno}"
        raise UsageError(f"{place}: this is not valid JSON ({error.msg}).") from None
    except (ValueError, RecursionError):
        place = f"{path}, line {lines_before + 1}"
        raise UsageError(
            f"{place}: the JSON is nested too deeply, or a number is too long."
        ) from None


def text_field(record: Record, name: str, place: str) -> str:
    if not isinstance(value := record.get(name), str):
        raise UsageError(f"{place}: {name} is {'not text' if name in record else 'missing'}.")
    return value
