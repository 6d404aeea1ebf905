"""`classmill show`."""

import sys
from typing import Any

from classmill.cli import flags, options, output
from classmill.store.store import Store

_LEAST_SHOWN = 0.02
_OLD_CODE = "{share:.0%} stood in {path} by {seen_at:%Y-%m-%d}, at {revision:.12}"


def show(
    store: flags.OpenedStore,
    name: options.ClassArgument,
    repository: options.RepositoryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show one class: where it is, its metrics, context, skeleton and source."""
    from classmill.store.lookup import find_class
    from classmill.store.query import connect
    from classmill.store.schema import METRICS, RADON

    row = find_class(connect(store), name, repository)
    old_code = _old_code(store, row)
    if as_json:
        output.print_json(row | {"old_code": old_code})
        return
    units = f"{row['total_doc_str']} of {row['total_program_units']} units have a docstring"
    output.print_rows(
        ("Class", row["class_name"]),
        ("Id", row["class_id"]),
        ("Where", f"{row['repository_name']}, {row['file_path']}:{row['start_line']}"),
        ("Revision", row["revision"]),
        ("Excluded", row["excluded_reason"]),
        ("Tier", f"{row['doc_tier']} ({units})"),
        ("Needs", row["dependency_level"]),
        ("First seen", str(row["first_seen_at"] or "")),
        ("Written after", str(row["written_after"] or "")),
        ("New after", str(row["new_after"] or ("" if row["old_share"] is None else "no date"))),
        *(("Old code", _OLD_CODE.format_map(one)) for one in old_code),
    )
    names = [column.name for column in METRICS] + ["fan_in", "fan_out", "call_depth"]
    _print_numbers("Metrics", {name: row[name] for name in names})
    _print_numbers("Radon", {one.name.removeprefix("radon_"): row[one.name] for one in RADON})
    _print_code("Skeleton", row["class_skeleton"])
    _print_code("Context", row["context"])
    _print_code("Source", row["human_written_code"])
    _print_code("Context after", row["context_after"])


def _old_code(store: Store, row: dict[str, Any]) -> list[dict[str, Any]]:
    """Where each large part of it first stood, if that was before the head."""
    if row["old_share"] is None:
        return []
    from classmill.corpus.dating import standings, stored_pieces
    from classmill.sources.spec import name_key

    shard = store.manifest()["repositories"][name_key(row["repository_name"])]["shard"]
    found = standings(row["human_written_code"], stored_pieces(store, shard))
    older = (one for one in found if one.revision != row["revision"])
    return [one._asdict() for one in older if one.share >= _LEAST_SHOWN]


def _print_numbers(title: str, values: dict[str, Any]) -> None:
    cells = [f"{name:<28}{round(v, 2):>9}" for name, v in values.items() if v is not None]
    if cells:
        output.say(f"\n--- {title}")
    half = (len(cells) + 1) // 2
    for position in range(half):
        output.say("    ".join(cells[position::half]))


def _print_code(title: str, code: str | None) -> None:
    if not code:
        return
    output.say(f"\n--- {title}")
    code = output.harmless(code.strip("\n"))
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.syntax import Syntax

        Console().print(
            Syntax(code, "python", theme="ansi_dark").highlight(code), soft_wrap=True, end=""
        )
    else:
        print(code)
