"""Read ClassEval's and ClassEval-Pro's files: a JSON list of problems, or JSON Lines."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from classmill.errors import UsageError
from classmill.textfiles import read_text

_REQUIRED = ("task_id", "class_name", "solution_code")


class Problem(NamedTuple):
    task_id: str
    class_name: str
    solution_code: str
    skeleton: str  # Python in ClassEval, Markdown in ClassEval-Pro
    test: str
    test_classes: list[str]
    imports: list[str]  # ClassEval-Pro has them in `solution_code` alone


def read_benchmark(path: Path) -> list[Problem]:
    text = read_text(path).strip()
    try:
        is_list = text.startswith("[")
        records = (
            json.loads(text) if is_list else [json.loads(x) for x in text.split("\n") if x.strip()]
        )
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a JSON list of problems, nor JSON Lines: {error}"
        ) from None
    if not records:
        raise UsageError(f"{path} holds no problem.")
    return [_problem(record, f"{path}, problem {n}") for n, record in enumerate(records, 1)]


def _problem(record: Any, where: str) -> Problem:
    for name in _REQUIRED:
        if not isinstance(record, dict) or not isinstance(record.get(name), str):
            raise UsageError(f"{where}: {name} is missing, or is not text, as it is in ClassEval.")
    return Problem(
        task_id=record["task_id"],
        class_name=record["class_name"],
        solution_code=record["solution_code"],
        skeleton=record.get("skeleton") or "",
        test=record.get("test") or "",
        test_classes=record.get("test_classes") or [],
        imports=record.get("import_statement") or [],
    )
