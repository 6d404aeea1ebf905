import ast

import pytest

from classmill import extract_classes
from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from tests.support.extraction import measure_files, only_class

CLASS = b"class A: pass\n"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (CLASS + b"print 'hello'\n", "python2"),
        (CLASS + b"def f(:\n", "syntax_error"),
        (b"class A:\n def f(a, a): pass\n", "syntax_error"),
        (b"class A:\n return 1\n", "syntax_error"),
        (CLASS + b"\0", "null_byte"),
        (CLASS + b"# caf\xe9\n", "undecodable"),
        (b"# coding: klingon\n" + CLASS, "undecodable"),
        (b"# coding: rot13\n" + CLASS, "undecodable"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "lfs_pointer"),
        (b"x = " + b"(" * 5000 + b")" * 5000, "too_deep"),
        (b"x = " + b"-" * 50_000 + b"1", "too_deep"),
        (b"x = 1" + b" + 1" * 2500, "too_deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_the_unreadable_file_is_skipped(data, reason):
    rows = measure_files({"bad.py": data, "good.py": CLASS})
    assert [(file.path, file.reason) for file in rows.skipped] == [("bad.py", reason)]
    assert [row["file_path"] for row in rows.classes] == ["good.py"]


def test_a_thousand_joined_strings():
    code = "class A:\n    x = " + " + ".join(["'a'"] * 1000)
    assert only_class(code)["class_skeleton"] == code


def test_a_thousand_elifs():
    code = "class A:\n def f(self, x):\n  if x: pass\n" + "  elif x: pass\n" * 999
    assert only_class(code)["MaxCyclomatic"] == 1001


def test_the_syntax_of_python_3_14():
    code = """\
type X[K] = dict[K, int]
class Box[T: X = int, *Ts, **P]:
    def get[U](self, d: T) -> U:
        try:
            return f"{d["k"] if d else f"{WIDTH}"}", t"{self.x}"
        except KeyError, OSError:
            pass
WIDTH = 1
"""
    [row] = extract_classes(code)
    assert row["human_written_code"] == "\n".join(code.split("\n")[1:7])
    assert row["class_skeleton"] == "\n".join([*code.split("\n")[1:3], "        pass"])
    assert (row["context"].strip(), row["context_after"].strip()) == (
        code.split("\n")[0],
        "WIDTH = 1",
    )
    assert (row["dependency_level"], row["MaxCyclomatic"], row["CountClassCoupled"]) == (
        "builtins",
        3,
        2,
    )


@pytest.mark.parametrize(
    "code",
    [
        "class A[T: int = str, *Ts, **P](B):\n type X[K] = list[K]\n async def f[U](self): pass",
        """a = f"{'\\n'.join(b)!r:>{c}} \\t{{\\"" + t"é{d:{e}}" """,
    ],
)
def test_newer_syntax_is_written_back_whole(code):
    assert ast.dump(parse(unparse(parse(code)))) == ast.dump(parse(code)).replace(
        "str='d'", "str='(d)'"
    )
