"""A small benchmark of our own, in both formats, and ways to score answers to it."""

import json
from pathlib import Path

import classmill

CASES = Path(__file__).parents[1] / "cases"
RIGHT = """\
class Tally:
    def __init__(self):
        self.items = []

    def add(self, value):
        self.items.append(value)
        return self.total()

    def total(self):
        return sum(self.items)

    @staticmethod
    def root(value):
        return math.sqrt(value)
"""
WRONG = RIGHT.replace("sum(self.items)", "-1")
SKELETON = '''\
import math
class Tally:
    def __init__(self):
        self.items = []

    def add(self, value):
        """Keep it, and return the total."""

    def total(self):
        """The sum of all that were added."""

    @staticmethod
    def root(value):
        """Its square root."""
'''
MARKDOWN = """\
# Class Name
`Tally`

# Purpose
Adds numbers up.

# Methods
## `add(value: float) -> float`
- Keeps it, and returns the total.
```python
## `not_a_method()`
Tally().add(1)
```
## `total()`
## `root(value)`

# Implementation Notes
"""
TEST = """\
import unittest

class AddTest(unittest.TestCase):
    def test_one(self):
        self.assertEqual(Tally().add(2), 2)

    def test_two(self):
        tally = Tally()
        tally.add(2)
        self.assertTrue([tally.add(3)] == [5])

class RootTest(unittest.TestCase):
    def test_root(self):
        self.assertAlmostEqual(Tally.root(2), math.sqrt(2))
"""


def problem(task_id="T_0", **changes):
    return {
        "task_id": task_id,
        "class_name": "Tally",
        "skeleton": SKELETON,
        "test": TEST,
        "solution_code": "import math\n" + RIGHT,
        "test_classes": ["AddTest", "RootTest"],
        "import_statement": ["import math"],
    } | changes


def pro_problem(task_id="T_0", **changes):
    fields = problem(task_id, skeleton=MARKDOWN, **changes)
    del fields["import_statement"]
    return fields


def fenced(code, tag="python"):
    return f"```{tag}\n{code}```\n"


def write_benchmark(*problems, name="bench.json"):
    Path(name).write_text(json.dumps(problems or [problem()]))
    return name


def write_answers(answers, name="answers.jsonl"):
    """`answers` maps an id to its replies."""
    records = ({"task_id": k, "completion": one} for k, own in answers.items() for one in own)
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def rows_of_run(summary, table):
    rows = classmill.connect().table(table).filter(f"run_id = '{summary['run_id']}'")
    return rows.pl().to_dicts()


def judge(replies, one_problem=None, **options):
    """The row of `sample_results` for each reply, with its `verdicts`."""
    benchmark = write_benchmark(one_problem or problem())
    samples = [{"task_id": "T_0", "completion": reply} for reply in replies]
    summary = classmill.evaluate(benchmark, samples, metrics=(), **options)
    rows, verdicts = (rows_of_run(summary, table) for table in ("sample_results", "verdicts"))
    for row in rows:
        own = [one for one in verdicts if one["sample"] == row["sample"]]
        row["verdicts"], row["endings"] = ([one[n] for one in own] for n in ("verdict", "ending"))
    return rows


def passes(replies, one_problem=None, **options):
    return [row["passed"] for row in judge(replies, one_problem, **options)]
