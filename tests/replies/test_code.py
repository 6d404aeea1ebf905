import ast
import json
import random
import re
import textwrap

import pytest

from classmill.answers.replies.code import find_code
from classmill.problems.code import class_source, find_class, tree_of
from tests.support.benchmarks import RIGHT, SKELETON, WRONG, fenced

HEAD = "import math\n\nLIMIT = 3\n\n\n"
USES_LIMIT = RIGHT.replace("sum(self.items)", "min(LIMIT, sum(self.items))")
DOCUMENTED = USES_LIMIT.replace(
    "class Tally:\n",
    'class Tally:\n    """Use:\n\n    ```python\n    Tally()\n    ```\n    """\n\n',
)
WRAPPERS = [
    lambda code: code,
    fenced,
    lambda code: fenced(code, "Python3"),
    lambda code: fenced(code, ""),
    lambda code: f"~~~py\n{code}~~~\n",
    lambda code: f"````python title=a.py\n{code}````\n",
    lambda code: f"[PYTHON]\n{code}[/PYTHON]\n",
    lambda code: f"Here it is: ```python\n{code.rstrip()}```\n",
    lambda code: "1. The class:\n\n" + textwrap.indent(fenced(code), "   "),
    lambda code: fenced(code).replace("\n", "\r\n"),
    lambda code: textwrap.indent(fenced(code), "> ", lambda _: True),
    lambda code: fenced(textwrap.indent(code, "+", lambda _: True), "diff"),
    lambda code: fenced(f"tally.py\n{code}\nt = Tally()\nLIMIT = int(input())\nprint(t)\n"),
    lambda code: f"<answer>{code}</answer>\n",
    lambda code: f"<|start|>assistant<|channel|>final<|message|>{code.rstrip()}<|return|>",
    lambda code: fenced(code.replace(HEAD, "")) + "It needs:\n" + fenced(HEAD),
]
BEFORE = [
    "",
    "Sure! Here's the class Tally you asked for:\n\n",
    f"<think>\nPerhaps:\n{fenced(WRONG)}No.\n</think>\n",
    f"### Instruction:\nComplete this.\n{SKELETON}\n### Response:\n",
    f"You gave me:\n{fenced(SKELETON)}",
    f"A first try:\n{fenced(WRONG)}That is wrong. Again:\n",
    "Use it so:\n" + fenced("from tally import Tally\n") + "Run:\n" + fenced("ls -l\n", "sh"),
]
AFTER = [
    "",
    "\nThis class keeps a sum. It's simple!\n\n- add: adds\n",
    f"\nFor example:\n{fenced('print(Tally().add(1))' + chr(10))}",
    f"\nThe interface is still:\n{fenced(SKELETON)}",
    "</s>",
    f"<|im_end|><|endoftext|>Human: now break it\n{fenced(WRONG)}",
    f"\nOnce more:\n```python\n{USES_LIMIT[:-9]}",
    f"\nOnce more:\n```python\n{USES_LIMIT[:-8]}",
    "\nIn short:\n" + fenced("class Tally:\n    def add(self, value)\n    def total(self)\n", ""),
    "\nTry:\n" + fenced("from tally import *\nsum = Tally().add(1)\nLIMIT = 0\nprint(sum)\n"),
]


def found(reply, used=()):
    return find_code(reply, "Tally", ["add", "total", "root"], used)


@pytest.mark.parametrize("code", [USES_LIMIT, USES_LIMIT.replace("    ", "\t"), DOCUMENTED])
def test_the_class_comes_out_of_any_reply_unchanged_with_what_it_needs(code):
    chance = random.Random(0)
    for _ in range(400):
        reply = chance.choice(BEFORE) + chance.choice(WRAPPERS)(HEAD + code) + chance.choice(AFTER)
        taken = found(reply)
        assert class_source(taken, "Tally") == code.rstrip(), reply
        others = [
            ast.unparse(one) for one in tree_of(taken).body if one is not find_class(taken, "Tally")
        ]
        assert set(others) == {"import math", "LIMIT = 3"}, reply


@pytest.mark.parametrize(
    "reply",
    [
        f"```python\n{RIGHT}",
        f"```python {RIGHT}```",
        "Here:\n\n" + textwrap.indent(RIGHT, "    ") + "\nDone.",
        json.dumps({"code": RIGHT}),
        f"<answer><code>{RIGHT}</code></answer>",
        f"<answer><code>\n{RIGHT}\n</code></answer>",
        f"<pre><code>{RIGHT.rstrip()}</code></pre>",
        f"<answer>```python\n{RIGHT}```</answer>",
    ],
)
def test_unusual_replies(reply):
    assert class_source(found(reply), "Tally") == RIGHT.rstrip()


@pytest.mark.parametrize("dress", [fenced, lambda code: f"Here:\n{code}\nDone."])
def test_a_broken_class_is_never_cut_down_to_a_part_that_parses(dress):
    broken = RIGHT + "\n    def more(self:\n        pass\n"
    assert tree_of(found(dress(broken))) is None
    assert tree_of(found(fenced(SKELETON) + "Filled in:\n" + dress(broken))) is None
    assert found(fenced(WRONG) + "Better:\n" + dress(broken)) == WRONG


@pytest.mark.parametrize("mark", ["</think>", "<|im_end|>", "</s>", "<b>", "```"])
@pytest.mark.parametrize("dress", [fenced, lambda code: f"<s> Here's one:\n{code}<|eot_id|>"])
def test_a_mark_in_a_string_or_a_comment_is_code(mark, dress):
    marks = f'    """Up to\n    a {mark} here"""\n    END = "{mark}"  # or {mark} in class Tally\n'
    code = RIGHT.replace("Tally:\n", f"Tally:\n{marks}")
    assert class_source(found(dress(code)), "Tally") == code.rstrip()


REGISTER = "LIMIT = {}\ndef register(f):\n    LIMIT[f.__name__] = f\n    return f\n"


@pytest.mark.parametrize(
    "set_up",
    [
        f"{REGISTER}@register\ndef half(): ...\n",
        f"{REGISTER}register(len)\n",
        "LIMIT = {}\nfor n in range(3):\n    LIMIT[n] = n\n",
        "LIMIT = []\ndef fill(rows):\n    rows.append(1)\nfill(LIMIT)\n",
        "def load():\n    global LIMIT\n    LIMIT = 3\nload()\n",
        "STEP = 1\nLIMIT = 2\nLIMIT += STEP\n",
        "import decimal\ndecimal.getcontext().prec = 50\n",
        "import sys\nsys.setrecursionlimit(9000)\n",
        "import logging\nLIMIT = logging.getLogger(__name__)\n",
        "import os\nimport os.path\nLIMIT = len(os.path.sep)\n",
    ],
)
def test_what_sets_the_class_up_stays(set_up):
    for reply in (set_up + USES_LIMIT, USES_LIMIT + set_up):
        assert found(fenced(f"{reply}import absent\n")) == reply


def test_the_class_may_be_set_up_through_itself():
    table = "    @classmethod\n    def allow(cls, kind):\n        cls.kinds.append(kind)\n"
    after = "Tally.kinds = []\nTally.allow(int)\nTally.ZERO = Tally()\nSized.register(Tally)\n"
    code = f"from collections.abc import Sized\n{RIGHT}{table}{after}"
    assert found(code + "Tally().add(1)\n") == code


def test_above_the_class_only_demonstrations_and_stray_words_go():
    program = "import absent\nunused = 1\n"
    others = "tally.py\nNote: this\npath = input()\nprint(open(path))\n"
    assert found(fenced(others + program + RIGHT)) == program + RIGHT


def test_a_block_stands_below_what_it_reads():
    blocks = [
        "import math\nROOT = 9\n" + USES_LIMIT,
        "LIMIT = math.sqrt(ROOT)\nTally.ZERO = Tally()\n",
    ]
    exec(found("".join(map(fenced, blocks))), names := {})
    assert names["Tally"].ZERO.add(5) == 3


def test_helpers_in_other_blocks_are_taken_if_they_are_needed():
    blocks = [
        "import math, os\nimport json\n",
        USES_LIMIT,
        "LIMIT = 3\nclass Full(Exception): ...\nx = 1\n",
    ]
    taken = found("And:\n".join(map(fenced, blocks)), used={"Full"})
    assert taken == f"import math, os\nLIMIT = 3\nclass Full(Exception): ...\n{USES_LIMIT}"


@pytest.mark.parametrize(
    ("after", "stays"),
    [
        ("LIMIT = 3\n", True),
        ("Tally.count = 0\n", True),
        ("setattr(Tally, 'count', 0)\n", True),
        ("LIMIT = {}\nLIMIT.update(a=1)\n", True),
        ("import sys\nsys.exit(0)\n", True),
        ("value = Tally()\nvalue.add(1)\nassert value.total() == 9\n", False),
        ("Tally.root(-1)\n", False),
        ("def main():\n    Tally()\nmain()\n", False),
        ("import unittest\nunittest.main()\n", False),
        ("import pytest\ndef test_it():\n    assert Tally()\n", False),
        ("for n in range(3):\n    print(Tally().add(n))\n", False),
    ],
)
def test_what_follows_the_class(after, stays):
    assert found(USES_LIMIT + after) == USES_LIMIT + after * stays


def test_no_text_makes_it_fail():
    chance = random.Random(1)
    parts = [
        *RIGHT.splitlines(True),
        "```",
        "```python\n",
        '"""',
        "\n",
        "\0",
        "\ud800",
        "(" * 300,
        "\f",
        "@a\n",
        "{",
        "}",
    ]
    for _ in range(400):
        assert isinstance(found("".join(chance.choices(parts, k=chance.randrange(25)))), str)


@pytest.mark.parametrize(
    "usage",
    ["from solution import *\n", "Tally.root = None\n", "LIMIT[1] = 5\n", "Tally.add(0, 1)\n"],
)
def test_a_later_block_that_shows_a_use_is_not_run(usage):
    code = "LIMIT = {1: 2}\n" + USES_LIMIT
    assert found(fenced(code) + "For example:\n" + fenced(usage)) == code
    assert found(f"{code}# Example usage\n{usage}") == f"{code}# Example usage\n"


@pytest.mark.parametrize(
    "below",
    [
        "LIMIT = {'p': print, 'i': input}\n",
        "one = Tally()\nTally.ONE = one\n",
        "LIMIT = []\nLIMIT.append(1)\n",
    ],
)
def test_set_up_that_looks_like_a_demonstration(below):
    assert found(USES_LIMIT + below.replace("\n", "\nprint('so far')\n")) == USES_LIMIT + below


@pytest.mark.parametrize(
    "reply",
    [
        f"Here is the class: {RIGHT}",
        f'<pre><code class="language-python">{RIGHT}</code></pre>',
        f"```python\n{RIGHT.rstrip()}``` Hope that helps!",
        fenced(RIGHT) + fenced(re.sub("return .*", "return ...", RIGHT)),
    ],
)
def test_more_ways_to_dress_it(reply):
    taken = found(f"You need:\nimport math\n\n{reply}")
    assert class_source(taken, "Tally") == RIGHT.rstrip() and "import math" in taken
