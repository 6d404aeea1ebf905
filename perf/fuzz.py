"""Fuzz the extractor with atheris: `python -m perf.fuzz -max_total_time=600`.

An input may be skipped, but nothing may raise, and its rows must satisfy the oracles.
"""

import sys
from contextlib import suppress

import atheris

from perf import oracles
from perf.real_code import WORK, write_files
from tests.support.programs import random_module

with atheris.instrument_imports(include=["classmill.extract"]):
    from classmill.extract.file import extract_file
    from classmill.extract.measure import measure
    from classmill.extract.syntax.decode import decode

_SEEDS = (
    b"# coding: latin-1\r\nclass A: x = '\xe9'\r\n",
    b"from . import *\nfrom os import *\ndef f(a):\n class A(a, B):\n  nonlocal a\n  x = sep\n",
    b"type X[K] = K\nclass A[T: int = X, *Ts, **P]:\n"
    b' def f[U](s): return f"{s["k"]!r:{1}}", t"{s}"\n',
    b"try: import a as b\nexcept A, B: b = 1\n"
    b"class A:\n match b:\n  case [x, *y] if (z := x): pass\n",
    b"if TYPE_CHECKING:\n from a import B\nelif x: B = 1\nT = {}\nT[1] = 2\nclass A: b: 'B' = T\n",
)


def check(data: bytes) -> None:
    rows = measure("owner/name", [extract_file("m.py", data)])
    if rows.skipped:
        return
    text = decode(data)
    with suppress(RecursionError, MemoryError):  # of the oracles, which recurse
        if oracles.compiles(text):
            assert not list(oracles.faults(text, rows.classes))
            for row in rows.classes:
                assert row["dependency_level"] == "unresolved" or oracles.compiles(
                    oracles.module_of(row)
                )


def main() -> None:
    programs = sorted((random_module(seed).encode() for seed in range(300)), key=len)[:150]
    seeds = {f"seed-{number}": data for number, data in enumerate([*_SEEDS, *programs])}
    corpus = write_files(WORK / "fuzz", seeds)
    options = [f"-artifact_prefix={WORK}/", "-max_len=1500", "-timeout=20", str(corpus)]
    atheris.Setup([*sys.argv, *options], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
