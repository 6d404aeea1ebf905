"""Rewrite the tables in `docs/` that derive from the code. Each stands between two comments."""

import re
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from classmill.discovery.domains import DOMAINS
from classmill.settings import Settings
from classmill.store import release_schema, schema
from classmill.store.result_schema import RESULT_TABLES

DOCS = Path(__file__).parents[1] / "docs"
_OTHERS = (
    release_schema.ADDED,
    release_schema.DROPPED,
    release_schema.IMPORT_ADDED,
    *RESULT_TABLES.values(),
)
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _columns(table: schema.Table) -> str:
    def row(column: schema.Column) -> list[str]:
        values = ", ".join(f"`{value}`" for value in column.values)
        kind = column.type + (", or null" if column.nullable else "")
        return [f"`{column.name}`", kind, column.meaning + (f": {values}" if values else "")]

    return _table(["Column", "Type", "Meaning"], map(row, table.columns))


def _settings() -> str:
    rows = []
    for one in fields(Settings):
        default = "" if one.default == "" else f"`{str(one.default).replace('False', 'false')}`"
        others = " or ".join(f"`{name}`" for name in one.metadata["fallbacks"])
        meaning = one.metadata["meaning"] + (f". Else {others}" if others else "")
        rows.append([f"`{one.name}`", default, meaning])
    return _table(["Setting", "Default", "Meaning"], rows)


def updated(text: str) -> str:
    blocks = {table.name: _columns(table) for table in (*schema.TABLES, *_OTHERS)}
    blocks["settings"] = _settings()
    domains = ([f"`{name}`", ", ".join(words)] for name, words in DOMAINS.items())
    blocks["domains"] = _table(["Domain", "Keywords"], domains)
    return _BLOCK.sub(lambda found: found[1] + blocks[found[2]] + found[3], text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(updated(page.read_text("utf-8")), "utf-8")
