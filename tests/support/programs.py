"""Seeded, valid and awkwardly laid out Python modules, for property tests and the fuzzer."""

import random

EXPRESSIONS = (
    *("1", "x", "self.a", "self.f()", "LIMIT", "helper(x)", "os.sep", "'é#'", '"a:b"', "-x ** 2"),
    *("{1: 2}", "lambda a, b=1: a", "[i for i in x if i]", "x if x else 0", "x[1:2, ...]"),
    *("(\n1,  # one\n\n  2)", "'''a\n# b\n\n\tc\\\n'''", "'a' \\\n 'b'", "r'\\''", "b'\\x00'"),
    *('f"{x!r:>{LIMIT}} {{}} {x=}"', "f'''{x}\n  class Z:\n'''", "rf'\\{x}' 'b'", "f'{x:#x}'"),
)
PARAMETERS = (
    *("", ", x=0", ", x: int = {1: 2}, y=lambda a: a", ", /, *x, k='):#', **rest"),
    *(",\n  x: 'os' = (1,\n2),  # why: because\n", ", x='''\n  :\n'''"),
)
DOCSTRINGS = ('"Doc."', '"""é\n\nat column 0\n    # not a comment\n"""', "r'\\d' 'b'", "('a'\n'b')")
DECORATORS = ("@property", "@staticmethod", "@helper(\n1)  # why", "@ helper", "@(\nhelper)")
HEADERS = ("if {}:", "while {}:", "for i, j in {}:", "with ({}) as w:")


class _Writer:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.step = self.pick(["    ", "  ", "\t", " "])

    def maybe(self, share=0.3):
        return self.chance.random() < share

    def comment(self):
        return self.pick(["", "", "", '  # it\'s: "x" \\', "#", " "])

    def simple(self, in_function):
        forms = ["y = {}", "y: int = {}", "pass", "assert {}", "y = 1; z = {}", "import sys"]
        forms += ["return {}", "self.a = {}", "self.b += {}"] if in_function else ["y: int"]
        return self.pick(forms).replace("{}", self.pick(EXPRESSIONS))

    def suite(self, header, indent, depth, in_function, may_document=False):
        docstring = [self.pick(DOCSTRINGS)] if may_document and self.maybe(0.5) else []
        if depth == 0 or self.maybe(0.15):
            body = "; ".join([*docstring, self.simple(in_function)]) + self.pick(["", ";"])
            return [indent + header + self.pick([" ", "", " \\\n "]) + body + self.comment()]
        inner = indent + self.step
        lines = [indent + header + self.comment(), *(inner + text for text in docstring)]
        for _ in range(self.chance.randint(1, 3)):
            lines += self.pick([[], [], [""], ["# class Q:"], [inner], ["\f"]])
            lines += self.statement(inner, depth - 1, in_function)
        return lines

    def decorators(self, indent):
        return [indent + self.pick(DECORATORS) for _ in range(self.pick([0, 0, 1, 2]))]

    def class_(self, indent, depth):
        bases = self.pick(["", "()", "(Exception)", "(\ndict,  # base\n metaclass=type)"])
        header = f"class {self.pick('ABCÉ')}{bases}:"
        return self.decorators(indent) + self.suite(header, indent, depth, False, True)

    def statement(self, indent, depth, in_function):
        kind = self.chance.random()
        if kind < (0.1 if in_function else 0.5):
            keyword, returns = self.pick(["def", "async def"]), self.pick(["", ' -> "os"'])
            header = f"{keyword} {self.pick('fgh')}(self{self.pick(PARAMETERS)}){returns}:"
            return self.decorators(indent) + self.suite(header, indent, depth, True, True)
        if kind > 0.88:
            return self.class_(indent, depth)
        if kind > 0.8:
            headers = ["try:", "except (OSError, KeyError) as e:", "else:", "finally:"]
        elif kind > 0.62:
            headers = [self.pick(HEADERS).replace("{}", f"({self.pick(EXPRESSIONS)})")]
            headers += ["elif x:", "else:"] if headers[0].startswith("if") and self.maybe() else []
        else:
            return [indent + self.simple(in_function) + self.comment()]
        return [line for h in headers for line in self.suite(h, indent, depth, in_function)]


def random_module(seed):
    writer = _Writer(seed)
    lines = ["import os", "LIMIT = x = self = 3", "def helper(value): return value"]
    for _ in range(2):
        lines += writer.class_("", 4)
    return "\n".join(lines) + writer.pick(["", "\n"])
