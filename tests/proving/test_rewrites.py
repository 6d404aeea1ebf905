"""The rewrites of a class on which the gates against unfair tests rest."""

import argparse
import configparser
import inspect
import textwrap
import typing

import pytest

from classmill import extract_classes
from classmill.harness.switches import with_switches
from classmill.mining.quoting import quotes_in_module, quotes_in_tree
from classmill.problems.giving import Roles, methods_to_write
from classmill.problems.lines import lines_to_write
from classmill.problems.stubs import with_bodies
from classmill.proving.cases import with_cases
from classmill.proving.constants import constants_of, reveals
from classmill.proving.hollows import hollows_of
from classmill.proving.mutants import mutants_of
from classmill.rewriting.disguise import disguised
from classmill.rewriting.marks import MarkedCode
from tests.support.programs import random_module


def classes():
    rows = (row for seed in range(60) for row in extract_classes(random_module(seed)))
    yield from (row for row in rows if row["is_top_level"])
    for kind in (argparse.FileType, configparser.BasicInterpolation, textwrap.TextWrapper):
        yield extract_classes(inspect.getsource(kind))[0]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_every_rewrite_compiles_and_keeps_the_marks():
    edits_made = 0
    for row in classes():
        code, skeleton = row["human_written_code"] + "\n", row["class_skeleton"] + "\n"
        marked, asked = MarkedCode(code), Roles(code, skeleton).asked
        other = MarkedCode(disguised(code, skeleton))
        assert (other.end, other.branches.keys()) == (marked.end, marked.branches.keys())
        compile(with_cases(other.marked_code), "", "exec")
        whole = with_bodies(skeleton, code, asked)
        assert not Roles(code, whole).asked and lines_to_write(code, whole) == 0
        edits = [one.edit for one in (*hollows_of(marked, asked), *constants_of(marked, asked, ""))]
        switched, numbers = with_switches(code, edits[:12])
        compile(switched, "", "exec")
        assert len(numbers) == len(set(edits[:12])), code
        edits_made += len(numbers)
    assert edits_made > 100


def in_method(body):
    return "class A:\n    def f(self, a, b=None):\n" + textwrap.indent(body, " " * 8) + "\n"


@pytest.mark.parametrize(
    "body",
    [
        "raise ValueError('secret')",
        "raise self.error(a, f'{a} is secret' + str(b))",
        "text = 'a secret %s' % a\nraise KeyError(text) from None",
        "warnings.warn('a secret {}'.format(a), stacklevel=2)",
        "log.info('a secret %s', a)",
        "assert a, 'secret'",
        "self.logger.debug(f'the secret is {a}')",
        "problems = []\nproblems.append('one secret')\nraise ValueError(', '.join(problems))",
        "def _say(what):\n    return f'a secret {what}'\nraise ValueError(_say(a))",
        "def _stop(text):\n    warnings.warn(text)\n_stop('a secret one')",
        "self._secret = hasattr(self, '_secret')",
    ],
)
def test_messages_and_private_names_change_unless_they_are_shown(body):
    code = in_method(body)
    assert "secret" not in disguised(code, "").replace("secret_renamed", "")
    assert "secret" in disguised(code, code).replace("secret_renamed", "")


def test_only_what_a_solver_could_not_know_is_a_constant():
    body = """\
self.result = a.get('shown', 1) or a['Key'].encode('utf-8')
if b > 37: raise Failure('a message', code='E7')
return f'{a:02X}-{b}', a[-1], b * 1024"""
    code = in_method(body)
    asked = Roles(code, in_method("pass")).asked
    found = {one.label: one for one in constants_of(MarkedCode(code), asked, "It is shown.")}
    assert found.keys() == {"'Key'", "37", "'E7'", "'02X'", "'-'", "1024", "result"}
    assert {label for label, one in found.items() if one.is_guessable} == {"'-'", "1024"}
    assert (found["'Key'"].words, found["'02X'"].words) == (("Key",), ())


def test_a_built_in_exception_that_the_prompt_lacks_is_worth_an_example():
    code = in_method("if a: raise KeyError\nif b: raise ValueError(b)\nraise KeyError(a) from None")
    asked = Roles(code, in_method("pass")).asked
    (found,) = constants_of(MarkedCode(code), asked, "A bad b is a ValueError.")
    start, end, text = found.edit
    assert (found.words, found.is_guessable) == (("KeyError",), True)
    assert code[:start] + text + code[end:] == code.replace("KeyError", "Exception")


@pytest.mark.parametrize(
    ("text", "label", "is_revealed"),
    [
        ("Up to 0x25.", "37", True),
        ("Up to 137 or 3.7", "37", False),
        ("It is Off.", "'off'", True),
        ("It is offered.", "'off'", False),
        ("def digest(token: str)", "'token:'", False),
        ("f(a, key=1)", "'key='", False),
        ('assert name.startswith("token:")', "'token:'", True),
        ("a, b", "','", False),
        ("Split at `,`", "','", True),
    ],
)
def test_what_a_text_reveals(text, label, is_revealed):
    assert reveals(text, label) == is_revealed


def test_a_mutant_ignores_each_optional_argument():
    code = in_method("if b:\n    return a")
    assert "b = None\n        " in [one.edit.text for one in mutants_of(MarkedCode(code))]


def test_a_title_is_never_cut_in_the_middle_of_its_meaning():
    about = (
        "A name that is registered twice " + "in any way " * 20 + "is ignored,\n    not refused."
    )
    quotes = quotes_in_module(f'def test_twice():\n    """{about}"""\n', ["test_twice"])
    assert quotes["test_twice"].title.endswith("is ignored, not refused.")


def test_a_case_that_its_authors_have_named_is_part_of_the_title():
    tree = {"t.py": b"CASES = ['weak-tag-falls-back', ('in', 'to', 'out')]\ndef test_rule(c): pass"}
    ids = [f"t.py::test_rule[{case}]" for case in ("weak-tag-falls-back", "in-to-out")]
    assert [one.case for one in quotes_in_tree(tree, "", ids).values()] == [
        "weak-tag-falls-back",
        "",
    ]


def test_a_method_of_a_named_tuple_can_be_left_to_its_base():
    code = "class Span(NamedTuple):\n    a: int\n    def __len__(self):\n        return 5\n"
    hollows = hollows_of(MarkedCode(code), methods_to_write(code))
    switched, numbers = with_switches(code, [one.edit for one in hollows])
    exec(switched, names := {"NamedTuple": typing.NamedTuple, "__board__": [len(numbers)]})
    assert len(names["Span"](1)) == 1
