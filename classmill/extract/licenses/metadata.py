"""The licence that a package's metadata declares."""

import ast
import configparser
import tomllib
import warnings
from collections.abc import Iterator
from email.parser import HeaderParser
from typing import Any

from classmill.core.errors import UnreadableFileError
from classmill.core.textfiles import text_of
from classmill.extract.licenses import UNKNOWN, notices
from classmill.extract.licenses.expressions import all_of
from classmill.extract.licenses.files import stated_in
from classmill.extract.licenses.names import with_gnu_versions
from classmill.extract.syntax.parse import parse

METADATA_NAMES = ("PKG-INFO", "METADATA", "pyproject.toml", "setup.cfg", "setup.py")
_FIELDS = ("license", "licence", "license_expression")
_LONGEST_NAME = 200
_NO_NAME = ("", "unknown", "osi approved", "freely distributable", "dfsg approved")


def license_of_metadata(name: str, data: bytes) -> str | None:
    text = text_of(data) or ""
    try:
        with warnings.catch_warnings(action="ignore"):
            values = list(_READERS.get(name, _of_headers)(text))
    except (ValueError, UnreadableFileError, configparser.Error, AttributeError, TypeError):
        return UNKNOWN if "licen" in text.lower() else None
    found: set[str] = set()
    for value in values:
        if len(value) > _LONGEST_NAME:
            found |= stated_in(value, is_legal=True) or {UNKNOWN}
        elif (own := value.rpartition("::")[2].strip()).lower() not in _NO_NAME:
            found |= notices.declared(own)
    return all_of(with_gnu_versions(found))


def _classifiers(lines: Any) -> list[str]:
    return [line for line in lines if line.strip().lower().startswith("license ::")]


def _of_headers(text: str) -> Iterator[str]:
    fields = HeaderParser().parsestr(text)
    yield from map(str, (*fields.get_all("License", ()), *fields.get_all("License-Expression", ())))
    yield from _classifiers(map(str, fields.get_all("Classifier", ())))


def _of_toml(text: str) -> Iterator[str]:
    found = tomllib.loads(text)
    tools = found.get("tool", {})
    for table in (found.get("project"), tools.get("poetry"), tools.get("flit", {}).get("metadata")):
        value = (table or {}).get("license") or (table or {}).get("license-expression", "")
        yield str(value.get("text") or value.get("file", "") if isinstance(value, dict) else value)
        yield from _classifiers((table or {}).get("classifiers", ()))


def _of_cfg(text: str) -> Iterator[str]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    parser.read_string(text)
    fields = dict(parser["metadata"]) if parser.has_section("metadata") else {}
    yield from (fields.get(name, "") for name in _FIELDS)
    yield from _classifiers(fields.get("classifiers", fields.get("classifier", "")).split("\n"))


def _of_script(text: str) -> Iterator[str]:
    tree = parse(text)
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    values = {getattr(node.targets[0], "id", None): node.value for node in assignments}
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg in _FIELDS:
            value = values.get(node.value.id) if isinstance(node.value, ast.Name) else node.value
            yield str(value.value or "") if isinstance(value, ast.Constant) else ""
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _classifiers(node.value.split("\n"))


_READERS = {"pyproject.toml": _of_toml, "setup.cfg": _of_cfg, "setup.py": _of_script}
