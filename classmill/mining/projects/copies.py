"""Find the other files that hold a class, or its twin, where an answer could read it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from classmill.extract.pieces import Pieces, keys_of
from classmill.mining.candidate import text_if_readable
from classmill.problems.cutting import parsed_file
from classmill.proving.twins import twin_in
from classmill.store.results import Row

_LARGEST_READ = 8 * 2**20
_SHORTEST_TELLING, _SHARE_OF_A_COPY = 16, 0.6


def copies_in(folder: Path, rows: Sequence[Row]) -> dict[str, list[str]]:
    """The other files that hold each class, by class id. Generated C quotes its source too."""
    by_name: dict[bytes, list[Row]] = {}
    for row in rows:
        by_name.setdefault(row["name"].encode(), []).append(row)
    found: dict[str, list[str]] = {row["class_id"]: [] for row in rows}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names if not name.endswith((".pyc", ".so"))):
            if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_READ:
                continue
            data, relative = path.read_bytes(), path.relative_to(folder).as_posix()
            for name in by_name.keys() & set(re.findall(rb"class[ \t]+([^\s(:\[]+)", data)):
                for row in by_name[name]:
                    if relative != f"tree/{row['file_path']}" and _holds(data, row):
                        found[row["class_id"]].append(relative)
    return {class_id: sorted(paths) for class_id, paths in found.items()}


def _holds(data: bytes, row: Row) -> bool:
    hidden, shown = (
        {line.strip() for line in row[name].encode().split(b"\n")}
        for name in ("human_written_code", "class_skeleton")
    )
    telling = [line for line in hidden - shown if len(line) >= _SHORTEST_TELLING] or hidden - shown
    return sum(line in data for line in telling) >= _SHARE_OF_A_COPY * len(telling)


def twins_in(
    tree: Mapping[str, bytes], rows: Sequence[Row], copies: Mapping[str, list[str]]
) -> dict[str, str]:
    """By class id, why a class with a twin in a file that an answer can read is rejected."""
    pieces, found = [Pieces(row["human_written_code"]) for row in rows], dict[str, str]()
    for path in (path for path in tree if rows and path.endswith(".py")):
        keys = keys_of(text_if_readable(tree[path]))
        for row, own in zip(rows, pieces, strict=True):
            others = keys
            if path == row["file_path"]:
                file = parsed_file(tree[path])
                node = file.node_at(row["name"], row["start_line"])
                others = keys_of("\n".join(file.around([node])))
            twin = twin_in(own, others, path)
            if twin and f"tree/{path}" not in copies[row["class_id"]]:
                found.setdefault(row["class_id"], twin)
    return found
