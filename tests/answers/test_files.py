"""Replies that hold several files, or one method."""

import ast
import random
import textwrap

import pytest

from classmill.answers.replies.files import files_in
from classmill.answers.replies.methods import method_program
from tests.support.benchmarks import fenced

WANTED = {"p/a.py": {"Box": ["Box"], "pack": ["pack"]}, "p/aio/a.py": {"Box": ["Box"]}}
BOX, ASYNC_BOX = (
    f"class Box:\n    {k} put(self):\n        return 1\n" for k in ("def", "async def")
)
PACK, HELPER = "def pack():\n    return _help()\n", "def _help():\n    return 2\n"
FIRST = f"import os\n{BOX}{HELPER}{PACK}"
ECHO = "class Box:\n    def put(self):\n        pass\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"p/a.py\n{fenced(FIRST)}\np/aio/a.py\n{fenced(ASYNC_BOX)}",
        f"### `aio/a.py`\n{fenced(ASYNC_BOX)}\n**./p/a.py**:\n\n{fenced(FIRST)}",
        f"{fenced(FIRST)}\n{fenced(ASYNC_BOX)}",
        fenced(f"# File: p/aio/a.py\n{ASYNC_BOX}\n# --- p/a.py ---\n{FIRST}"),
        f"# p\\aio\\a.py\n{ASYNC_BOX}\n# p\\a.py\n{FIRST}print(pack())\n",
        f"p/a.py\n{FIRST}\n**p/aio/a.py**:\n{ASYNC_BOX}",
        f"p/aio/a.py\n{ASYNC_BOX}p/a.py\n{FIRST}",
        f"<think>{fenced(ECHO)}</think>p/a.py\n{fenced(ECHO)}\np/a.py\n{fenced(FIRST)}\n"
        f"p/aio/a.py\n{fenced(ASYNC_BOX)}\nUse:\n{fenced('box = Box()')}\np/a.py had:\n{fenced(ECHO)}",
        f"p/a.py\n{fenced(f'import os{chr(10)}{BOX}')}\n{fenced(HELPER)}\n{fenced(PACK)}\n{fenced(ASYNC_BOX)}",
    ],
)
def test_each_definition_goes_to_its_file(reply):
    assert files_in(reply, WANTED).programs == {
        ("p/a.py", "Box"): f"import os\n{BOX}",
        ("p/a.py", "pack"): f"import os\n{HELPER}{PACK}",
        ("p/aio/a.py", "Box"): ASYNC_BOX,
    }


@pytest.mark.parametrize("broken", ["def pack(:\n", 'def pack():\n    """Cut off\n'])
def test_a_block_that_does_not_parse_is_kept_for_its_verdict(broken):
    assert files_in(fenced(broken), WANTED).programs == {("p/a.py", "pack"): broken}
    assert files_in("No.", WANTED).programs == {}


def test_a_method_keeps_its_decorator_and_brings_only_new_helpers():
    stub = "@property\ndef size(self):\n    pass\n"
    reply = "import os\ndef size(self):\n    return self._new() + self.old()\n"
    reply += "def _new(self):\n    return os.sep\ndef old(self):\n    return 0\n"
    program = method_program(fenced(reply), "Box", stub, {"old", "size"})
    assert program.startswith("import os\nclass Box:\n    def _new(self):")
    assert "@property\n    def size" in program and "def old" not in program
    assert method_program(fenced(HELPER), "Box", stub, ()) is None


def test_a_block_without_a_file_goes_only_where_it_is_used():
    quoted = "class Other(Base):\n    pass\n"
    found = files_in("".join(map(fenced, [quoted, PACK, HELPER])), WANTED).programs
    assert found == {("p/a.py", "pack"): PACK + HELPER}


@pytest.mark.parametrize("label", ["p/_util.py", "`_util.py`:", "# ./p/_util.py"])
def test_another_file_is_taken_if_the_reply_imports_it(label):
    others = f"{label}\n{fenced(HELPER)}\ndemo.py\n{fenced('print(1)')}"
    importing = fenced(f"from ._util import _help\n{PACK}")
    wanted = {"src/p/a.py": WANTED["p/a.py"]}
    assert files_in(f"{others}\na.py\n{importing}", wanted).modules == {"src/p/_util.py": HELPER}
    assert (
        HELPER
        not in files_in(f"{others}\na.py\n{importing}", wanted).programs["src/p/a.py", "pack"]
    )
    assert files_in(f"{others}\na.py\n{fenced(PACK)}", wanted).modules == {}


@pytest.mark.parametrize("margin", ["", "   "])
@pytest.mark.parametrize("above", ["", "import os\n", "class Box:\n", "    # Here.\n"])
def test_the_strings_of_an_indented_method_stay_as_they_are(above, margin):
    text = "a\n        b\n    class c\nd"
    method = f'    def size(self):\n        return """{text}"""\n'
    reply = textwrap.indent(fenced(above + method), margin)
    program = method_program(f"So:\n{reply}", "Box", "def size(self):\n    pass\n", ())
    assert ast.parse(program).body[-1].body[-1].body[-1].value.value == text


def test_no_text_makes_them_fail():
    chance = random.Random(1)
    parts = [*FIRST.splitlines(True), "```", "```python\n", '"""', "'", "f'{", "\n", "\0", "\ud800"]
    parts += ["(" * 300, "\f", "\r", "@a\n", "p/a.py\n", "# ../os.py\n", "    ", "\\\n"]
    for _ in range(1500):
        reply = "".join(chance.choices(parts, k=chance.randrange(25)))
        assert {path for path, _ in files_in(reply, WANTED).programs} <= WANTED.keys()
        assert not files_in(reply, WANTED).modules.keys() & WANTED.keys()
        program = method_program(reply, "Box", "def put(self):\n    pass\n", ())
        assert program is None or "def put" in program
