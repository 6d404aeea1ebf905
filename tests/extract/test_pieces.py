import argparse
import ast
import configparser
import inspect
import random

import pytest

from classmill.extract.pieces import Pieces, keys_of
from classmill.extract.versions import Version, read_versions
from tests.support.old_code import class_of, function
from tests.support.programs import random_module


def test_the_keys_that_stores_hold_never_change():
    assert sum(keys_of(class_of("Own", "tide"))) == 42032388336


class Restyling(ast.NodeTransformer):
    """Changes all that is to make no difference."""

    def __init__(self, seed):
        self.chance, self.names = random.Random(seed), set()

    def visit_FunctionDef(self, node):
        stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)
        self.names = {one.id for one in stored} - {"type"}
        node.returns = ast.parse("dict[str, int] | None").body[0].value
        node.body.insert(0, ast.Expr(ast.Constant("Says more.\n\ndef not_code(): pass\n")))
        return self.generic_visit(node)

    def visit_Name(self, node):
        node.id += "_other" * (node.id in self.names)
        return node

    def visit_arg(self, node):
        node.arg += "_other" * (node.arg in self.names)
        return node

    def visit_Assign(self, node):
        node = self.generic_visit(node)
        if isinstance(node.targets[0], ast.Name) and not node.targets[1:]:
            hint = self.chance.choice(["int", "list[int]", "'Own'", "Annotated[int, f(a=1)]"])
            return ast.AnnAssign(node.targets[0], ast.parse(hint).body[0].value, node.value, 1)
        return node


@pytest.mark.parametrize("kind", [argparse.HelpFormatter, configparser.RawConfigParser])
def test_style_annotations_and_local_names_make_real_code_no_newer(kind):
    code = inspect.getsource(kind)
    for seed in range(3):
        restyled = ast.unparse(Restyling(seed).visit(ast.parse(code)))
        assert Pieces(restyled).share_in(keys_of(code)) > 0.95
    assert Pieces(code).share_in(keys_of(inspect.getsource(inspect))) < 0.05


def test_a_class_is_found_whole_in_its_file_and_any_text_is_read():
    for seed in range(200):
        code, chance = random_module(seed), random.Random(seed)
        own = class_of("Own", "tide", "moon")
        assert Pieces(own).share_in(keys_of(f"{code}\n{own}\nAFTER = 1\n")) == 1, seed
        broken = "".join(c for c in code if chance.random() < 0.9) + chance.choice("\1\2\5:;('\\")
        assert 0 <= Pieces(broken).share_in(keys_of(code)) <= 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if a:\n    f('x', 0xFF)", 'if (a): f("x",\n 0xff,)  # why'),
        ("return a.b(c)[d]", "return typing.cast('T[U, V]', a).b(cast(list[T], c))[d]"),
        ("a = f'{b} c' 'd'; e()", "z = (f'{y!r} cd')\ne()"),
        ("def f(self, g):\n    return g(self._h)", "async def f(k, h):\n    return await k(h)"),
    ],
)
def test_spellings_of_the_same_code(old, new):
    assert keys_of(old) == keys_of(new) != set()


def test_idioms_are_not_old_code_and_a_new_row_leaves_a_table_old():
    assert Pieces(class_of("New", "moon")).share_in(keys_of(class_of("Old", "tide"))) < 0.1
    rows = [f"'name{n}': {n + 10}," for n in range(60)]
    old, new = (f"class A:\n    T = {{{''.join(r)}}}" for r in (rows, ["'more': 5,", *rows]))
    assert 0.7 < Pieces(new).share_in(keys_of(old)) < 1


def test_only_what_changed_is_read():
    texts = [class_of("A", "tide").encode(), class_of("A", "tide", "moon").encode()]
    versions = [Version(len(one), True, True, True, None) for one in texts]
    first, second = read_versions("m.py", versions, b"".join(texts))
    assert first.keys | second.keys == keys_of(texts[1].decode())
    assert keys_of(function("moon")) <= second.keys and first.classes != second.classes
    assert second.keys.isdisjoint(keys_of(function("tide")))


def test_an_edited_statement_is_old_in_a_class_that_had_most_of_its_words():
    old = "class A:\n    def red(self):\n        return self.data.get('Red', 40)\n"
    new = old.replace("self.data.get(", "scalar(self.data, int, ")
    seen = dict.fromkeys(keys_of(old), "then")
    assert Pieces(new).shares_by(seen) == [("then", 1)]
    assert Pieces(new.replace("class A", "class B")).shares_by(seen) == []
