"""What a project's whole tree holds that bears on sharing it: its licences, and any secret."""

from collections.abc import Mapping
from itertools import islice
from typing import TypedDict

import polars as pl

from classmill.extract.file import file_license
from classmill.extract.licenses.files import Stated, tagged_license
from classmill.extract.licenses.folders import read_licenses
from classmill.extract.pool import ParserPool
from classmill.screening.secrets import secret_kinds
from classmill.screening.terms import NO_LICENSE
from classmill.sources.readings import unpacked
from classmill.sources.snapshot import is_python
from classmill.sources.trees import ProjectTree

_FILES_AT_ONCE = 200


class Findings(TypedDict):
    licenses: dict[str, str]  # each expression, with the first file that it applies to
    secrets: dict[str, str]  # the kind of one, by file


def inspect_tree(tree: ProjectTree, parsers: ParserPool, timeout: float) -> Findings:
    around = read_licenses(tree, tree, parsers, timeout)
    found, paths = Findings(licenses={}, secrets={}), iter(tree)
    while files := {path: tree[path] for path in islice(paths, _FILES_AT_ONCE)}:
        python = [path for path in files if is_python(path)]
        parsed = parsers.map(file_license, [(files[path],) for path in python], timeout)
        stated = dict(zip(python, parsed, strict=True))
        for path, data in files.items():
            own = one if isinstance(one := stated.get(path), Stated) else tagged_license(data)
            found["licenses"].setdefault(own.within(around.nearest(path)) or NO_LICENSE, path)
        texts = pl.Series([_text_of(data) for data in files.values()])
        found["secrets"] |= {p: k for p, k in zip(files, secret_kinds(texts), strict=True) if k}
    return found


def secrets_of_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """A recipe's variables travel with the tree, and may hold a user's own key."""
    lines = pl.Series([f'{name} = "{value}"' for name, value in variables.items()], dtype=pl.String)
    kinds = zip(variables, secret_kinds(lines), strict=True)
    return {f"the variable {name}": kind for name, kind in kinds if kind}


def _text_of(data: bytes) -> str:
    return b"\n".join([data, *islice(unpacked(data), 1, None)]).decode("latin-1")
