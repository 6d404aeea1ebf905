"""A bundle's dataset card."""

from collections import Counter
from collections.abc import Callable, Collection

import yaml

from classmill.bundles import layout
from classmill.core.markdown import as_code, fenced, markdown_table
from classmill.problems.ledger import Ledger
from classmill.problems.problem import Provenance
from classmill.store.results import Row

_MOST_SOURCES = 500  # the Hub refuses a large card


def _header(name: str, tables: list[str]) -> Row:
    return {
        "pretty_name": f"classmill {name}",
        "license": "other",
        "license_name": "per-problem",
        "language": ["code"],
        "tags": ["code", "python", "class-level", "benchmark"],
        "task_categories": ["text-generation"],
        "configs": [
            {"config_name": table, **({"default": True} if table == "problems" else {})}
            | {"data_files": [{"split": "test", "path": layout.table_path(table)}]}
            for table in tables
        ],
    }


def _sources(ledger: Ledger, texts_of: Callable[[Provenance], Collection[str]]) -> str:
    counts = Counter(
        (one.repository_name, one.revision, one.license, *texts_of(one))
        for problem in ledger.problems
        for one in problem.sources
    )
    rows = (
        [*(as_code(cell) if cell else "" for cell in [*key, ""][:4]), count]
        for key, count in counts.most_common(_MOST_SOURCES)
    )
    return markdown_table(["Source", "Revision", "Licence", "Its text", "Problems"], rows)


def card_of(
    ledger: Ledger,
    manifest: Row,
    tables: list[str],
    texts_of: Callable[[Provenance], Collection[str]],
) -> str:
    """`texts_of` gives the folder with a source's licence texts, if there is one."""
    name, cutoff = ledger.name, manifest["settings"].get("written_after")
    newness = f" Each class is new since {as_code(cutoff)}." if cutoff else ""
    commands = ["import FOLDER", f"env {name}", f"check {name}"]
    usage = [
        *(f"classmill bench {one}" for one in commands),
        f"classmill eval {name} --samples FILE",
    ]
    editions = (
        [
            f"`{name}@{e['edition']}`",
            f"{e['created_at']:%Y-%m-%d}",
            e["problems_added"],
            e["benchmark_hash"],
        ]
        for e in ledger.editions
    )
    kinds = Counter(row["kind"] for row in ledger.retired)
    parts = [
        f"---\n{yaml.safe_dump(_header(name, tables), sort_keys=False)}---",
        f"# {name}",
        f"This benchmark has {manifest['problems']:,} problems. Each asks a model to write one "
        f"Python class, and tests decide whether the answer is right.{newness} "
        f"Its hash is {manifest['benchmark_hash']}.",
        f"> {manifest['canary']}",
        "## Running it",
        "Download this folder, and run these commands with classmill on Linux. `FILE` has one JSON "
        "object on each line: a `task_id`, and the reply to its `prompt` as `completion`.",
        fenced("\n".join(usage), "sh"),
        "The trees and the locked versions of their packages are in `environments/`. The packages "
        f"themselves come from your package index. `{layout.CHECKSUMS}` has each file's checksum.",
        "## Editions",
        "An edition is the benchmark as it stood after some problems were added. When you report "
        "a score, give the edition and its hash.",
        markdown_table(["Edition", "Made on", "Problems added", "Hash"], editions),
        "## What is left out",
        f"Problems that are retired as their proof no longer holds: {kinds['fails']:,}. They are "
        "here, with a reason in the column `retired`. Problems that are named in the table "
        f"`retired_problems` but whose code is not here: {kinds['removed']:,} whose source was "
        f"removed, and {kinds['withheld']:,} that the screens for licences, opt-outs and secrets "
        "withheld. The screens are automatic, and can miss a licence or a secret.",
        "## Licences and attribution",
        "The code belongs to its authors, under the licences below, which apply to any use of it.",
        _sources(ledger, texts_of),
        "## Columns of `problems`",
        markdown_table(
            ["Column", "Type", "Meaning"],
            ([f"`{one.name}`", one.type, one.meaning] for one in layout.SHARED_PROBLEMS.columns),
        ),
    ]
    return "\n\n".join(parts) + "\n"
