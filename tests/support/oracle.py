"""A model that knows the references, and answers with the part that is asked for, in varied dress."""

import ast
import json
import random
import re
import textwrap

from classmill.problems.code import tree_of

DRESSES = (
    "```python\n{code}\n```",
    "Here is the code:\n\n```py\n{code}\n```\n\nIt returns what the description asks for.",
    "{code}",
    "Sure, this should do it.\n\n{code}\n\nLet me know if you need more.",
    "<think>\nMaybe:\n```python\ndef {name}(self):\n    return 'draft'\n```\nNo.\n</think>\n```\n{code}\n```",
    "~~~python\n{code}\n~~~\nUse it so:\n```python\nfrom solution import {owner}\nprint({owner})\n```",
)


def asked_in(prompt):
    """The class, and the method or None."""
    method = re.findall(r"^Write the (?:method|nested class) `(\w+)`", prompt, re.M)
    return re.search(r"specification of the class `(\w+)`", prompt)[1], (method or [None])[-1]


def _source(node, lines):
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return "\n".join(lines[first - 1 : node.end_lineno])


class Oracle:
    def __init__(self, problems, seed=0):
        self.problems, self.seed = problems, seed

    def problem_of(self, prompt):
        name = asked_in(prompt)[0]
        own = [problem for problem in self.problems if problem["class_name"] == name]
        # ClassEval gives a few names to two problems.
        words = set(re.findall(r"\w+", prompt))
        return min(own, key=lambda one: len(set(re.findall(r"\w+", one["skeleton"])) - words))

    def __call__(self, prompt, _body=None):
        (owner, name), chance = asked_in(prompt), random.Random(f"{self.seed} {prompt}")
        code = self.problem_of(prompt)["solution_code"]
        tree, lines = tree_of(code), code.split("\n")
        members = next(n for n in tree.body if getattr(n, "name", "") == owner).body
        if "Write no code yet" in prompt:
            names = [node.name for node in members if hasattr(node, "name")]
            asked = re.search(r"depends on: (.*?)\. A method", prompt, re.S)[1].split(", ")
            texts = {n.name: _source(n, lines) for n in members if hasattr(n, "name")}
            plan = {a: [b for b in asked if f".{b}(" in texts[a]] for a in asked if a in names}
            return chance.choice(["{}", "```json\n{}\n```", "The plan: {}"]).format(
                json.dumps(plan)
            )
        if name and chance.random() < 0.75 and "under the `class` line" not in prompt:
            code = self._method(tree, members, lines, name, chance)
        return chance.choice(DRESSES).format(code=code, name=name or "draft", owner=owner)

    def _method(self, tree, members, lines, name, chance):
        text = "\n\n".join(_source(n, lines) for n in members if getattr(n, "name", "") == name)
        imports = [ast.unparse(n) for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom)]
        imports = "\n".join([*imports, *["import itertools"] * chance.randrange(2)])
        has_long_string = any(
            isinstance(node, ast.JoinedStr | ast.Constant) and node.lineno < node.end_lineno
            for member in members
            for node in ast.walk(member)
        )
        dedented = [] if has_long_string else ["flush", "undecorated"]
        shape = chance.choice(["indented", "trimmed", *dedented])
        if shape == "trimmed":
            text = text.strip()
        elif shape != "indented":
            text = textwrap.dedent(text)
        if shape == "undecorated":
            text = text.removeprefix("@staticmethod\n")
        return f"{imports}\n\n{text}" if imports else text
