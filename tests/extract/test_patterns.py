"""Regular expressions mean the same on every supported Python, and take linear time."""

import ast
import re
import warnings
from contextlib import suppress

import pytest

from classmill.extract.pieces import keys_of
from classmill.extract.syntax.literals import UnterminatedError, remarkable_spans
from tests.support.machine import ROOT


def texts_in(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.JoinedStr):
            yield "".join(one.value if type(one) is ast.Constant else "x" for one in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.value if isinstance(node.value, str) else node.value.decode("latin-1")


def is_possessive(text):
    if not re.search(r"[*+?}]\+|\(\?>", text):
        return False
    # One piece of a pattern may leave a group open, or close another's.
    for whole in (text, f"{text})", f"({text}"):
        with suppress(re.error), warnings.catch_warnings(action="ignore"):
            return bool(re.search("POSSESSIVE_REPEAT|ATOMIC_GROUP", repr(re._parser.parse(whole))))
    return False


def test_no_pattern_is_possessive_or_atomic():
    """Before Python 3.11.5, `re` matches those wrongly, and Debian 12 has 3.11.2."""
    samples = r"""r"a++", b"(?>a)", rf"({x}*+", rf"|{x}?+)", r"[*+]\++", rf"{x}+", "+++" """
    assert sum(map(is_possessive, set(texts_in(samples)))) == 4
    paths = [p for name in ("classmill", "flows", "tasks") for p in (ROOT / name).rglob("*.py")]
    found = [(p.name, t) for p in paths for t in texts_in(p.read_bytes()) if is_possessive(t)]
    assert len(paths) > 100 and found == []


@pytest.mark.parametrize("quote", ["'", '"', "'''", '"""'])
def test_a_long_string_that_never_ends_does_not_hang(quote):
    with pytest.raises(UnterminatedError):
        list(remarkable_spans(f"x = {quote}" + "ab \\n" * 200_000))


def test_a_long_run_of_spaces_does_not_hang():
    code = "def f():\n    return g(1)"
    assert keys_of(code + " " * 1_000_000) == keys_of(code) != set()
