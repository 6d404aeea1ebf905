"""The commands that wrote the store beside this file, and the stand-ins that they need.

To write the store of a release, check that commit out, copy this file into it, and run
`python -m tests.released.commands FOLDER` there.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import classmill
from tests.support.benchmarks import RIGHT, WRONG, fenced, problem, write_answers, write_benchmark
from tests.support.chat import ChatEndpoint
from tests.support.commands import run_process
from tests.support.composers import REPOSITORIES, SOLUTION, Composers
from tests.support.minable import BANK, counter
from tests.support.package_index import PackageIndex
from tests.support.releases import MIT

PACKAGES = REPOSITORIES | {
    "bank": BANK,
    "steps": {"m.py": counter("Whole", "full") + counter("Bare")},
}
WRITTEN = """\
class Tests(unittest.TestCase):
    def test_all(self):
        own = Bare()
        sums = [f(n) for f in (own.bare_0, own.bare_1, own.bare_2) for n in range(4)]
        self.assertEqual(sums, [0, 1, 3, 6, 6, 6, 8, 11, 11, 11, 11, 14])
"""
MAKING = [
    "bench import own.json",
    "bench sample sampled --count 3",
    "bench mine mined --count 2 --tests repository,variations",
    "bench mine written --count 1 --tests none --model m --where name='Bare'",
    "bench compose composed --count 2 --within 0.5 --model m --judge j",
]
SCORING = [
    "eval own --samples answers.jsonl --metrics bleu",
    "eval own --samples answers.jsonl --metrics none --protocol classeval",
    *(
        f"generate {name} --model m --eval --metrics bleu"
        for name in ("sampled", "mined", "composed")
    ),
]


def _reply(prompt, body):
    if prompt.startswith("Write `unittest` tests for the class `Bare`"):
        return fenced(WRITTEN)
    if "specification of the class" in prompt:
        return prompt[prompt.index("```python") : prompt.rindex("```") + 3]
    # The first solution is wrong, so that a repair's prompt quotes the failures.
    return Composers(solve=SOLUTION.replace("2 * x", "x"), repair=SOLUTION)(prompt, body)


@contextmanager
def stand_ins(set_variable):
    """Gives the model's endpoint, and writes the commands' files into the working folder."""
    odd = problem("T_1", license=7, written_after="2024-05-06", first_seen_at=None, own={"a": [1]})
    write_benchmark(problem(), odd, name="own.json")
    write_answers({"T_0": [RIGHT, WRONG], "T_1": [WRONG, WRONG]})
    with PackageIndex() as index, ChatEndpoint() as endpoint:
        for name, files in PACKAGES.items():
            index.publish(name, "1.0", files | MIT)
        endpoint.reply = _reply
        set_variable("CLASSMILL_INDEX_URL", f"{index.url}/simple/")
        # A reply is kept under its endpoint's address, so that must not hold this run's port.
        set_variable("CLASSMILL_BASE_URL", "http://model.invalid/v1")
        set_variable("OPENAI_API_KEY", endpoint.key)
        set_variable("http_proxy", endpoint.url)
        set_variable("no_proxy", "127.0.0.1")
        yield endpoint


def row_counts(release=None):
    connection = classmill.connect(release=release)
    names = [name for (name,) in connection.sql("SHOW TABLES").fetchall()]
    return {name: len(connection.table(name)) for name in names}


def main(out):
    os.chdir(tempfile.mkdtemp())
    with stand_ins(os.environ.__setitem__):
        run_process("build", *(f"pypi:{name}" for name in PACKAGES))
        run_process("release", "v1")
        for command in (*MAKING, *SCORING, "bench check mined"):
            run_process(*command.split())
    Path("classmill-data/rows.json").write_text(json.dumps([row_counts(), row_counts("v1")]))
    shutil.copytree("classmill-data", out, ignore=shutil.ignore_patterns("leases", "*.lock"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
