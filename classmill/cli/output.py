"""Results go to standard output; progress and errors go to standard error."""

import json
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from classmill.core.errors import UsageError

_LONGEST_CAUSE = 200
EXIT_FAILED, EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 1, 2, 3, 130

STORE_FLAG = ContextVar[str | None]("store_flag", default=None)  # as the user gave it

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """Mined code and remote messages may hold escape sequences, which a terminal would obey."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def say(text: str = "") -> None:
    print(harmless(text))


def note(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


def note_each(texts: Iterable[str]) -> None:
    for text in texts:
        note(text)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=lambda moment: moment.isoformat()), flush=True)


def print_result(summary: Any, as_json: bool, print_text: Callable[[Any], None]) -> None:
    (print_json if as_json else print_text)(summary)


def say_result(summary: Any, as_json: bool, *lines: str) -> None:
    """Prints the summary as JSON, or else those lines."""
    print_result(summary, as_json, lambda _: say("\n".join(lines)))


def refuse_overwriting(out: Path | None, given: Path) -> None:
    if out is not None and os.path.isfile(out) and os.path.isfile(given) and out.samefile(given):
        raise UsageError(f"--out: {out} is the benchmark itself. Name another file.")


def count_of(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def some(names: list[str], shown: int = 10) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def size_text(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:,.0f} KiB"


def print_rows(*rows: tuple[str, str]) -> None:
    """Labelled lines. Those with nothing to say are left out."""
    width = max((len(label) for label, _ in rows), default=0)
    for label, text in rows:
        if text:
            say(f"{label:<{width}}  {text}")


def print_table(rows: list[list[str]]) -> None:
    """Prints an empty line and then the table, whose first row is its heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say()
    for row in rows:
        say("   ".join(map(str.ljust, row, widths)).rstrip())


def print_yield(rows: list[dict[str, Any]]) -> None:
    """Rows of `repository_yield`. Under a repository that we have failed, the path of its log."""
    last = "problems" if any(row["benchmark"] for row in rows) else "promising"
    table = [["Repository", "Tests passed", "Candidates", last.title(), "Cause of the loss"]]
    for row in rows:
        tests = "{tests_passed:,} of {tests_run:,}".format_map(row) if row["tests_run"] else "-"
        counts = ("-" if row[name] is None else f"{row[name]:,}" for name in ("candidates", last))
        cause = textwrap.shorten(row["cause"] or "", _LONGEST_CAUSE)
        has_failures = row["tests_passed"] != row["tests_run"] or cause.startswith("our")
        log = f" (log: {row['log']})" if row["log"] and has_failures else ""
        table.append([row["repository_name"], tests, *counts, (cause + log).strip()])
    if rows:
        print_table(table)


def content_rows(contents: dict[str, Any]) -> list[tuple[str, str]]:
    classes, excluded = contents["classes"], listed(contents["excluded"])
    tiers = ", ".join(
        f"{count:,} {tier} ({count / max(classes, 1):.0%})"
        for tier, count in contents["tiers"].items()
    )
    return [
        ("Classes", f"{classes:,} from {count_of(contents['python_files'], 'file')}"),
        ("Tiers", tiers if classes else ""),
        ("Excluded", excluded and f"{excluded} (in all_classes)"),
        ("Skipped files", listed(contents["skipped_files"]) or "none"),
    ]


def suggestion(*arguments: str) -> str:
    return f"\nTry: {command_line(*arguments)}"


def command_line(*arguments: str) -> str:
    """A command to try next, spelled so that it works in the shell that ran this one."""
    from shutil import which

    program, store = sys.argv[0], STORE_FLAG.get()
    if program.endswith("__main__.py"):
        words = [sys.executable, "-m", "classmill"]
    else:
        words = ["classmill" if which("classmill") == program else program]
    return shlex.join([*words, *arguments, *(["--store", store] if store else [])])
