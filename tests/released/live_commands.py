"""The commands that wrote the store and the bundle in 017d341, and the stand-ins that they need.

To write those of a release, check that commit out, copy this file into it, and run
`python -m tests.released.live_commands FOLDER` there.
"""

import difflib
import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.released.commands import row_counts
from tests.support.chat import ChatEndpoint
from tests.support.commands import run_process
from tests.support.composers import REPOSITORIES, SOLUTION, Composers
from tests.support.live import CUTOFF, alone, answering, task_ids, with_tests
from tests.support.package_index import PackageIndex
from tests.support.projects import gauge, offer_wheels
from tests.support.releases import MIT

# Its tests do not touch the class that is mined from the same project.
UNITS = {
    "units.py": "def double(number):\n    return 2 * number\n",
    "test_units.py": "from units import double\n\ndef test_double():\n    assert double(2) == 4\n",
}
PROJECTS = {"orchard": with_tests("Ash") | UNITS, "grove": with_tests("Birch")}
PACKAGES = REPOSITORIES | {"steps": alone("Cedar", "Cypress")}
BUILDING = [
    f"build {' '.join(f'pypi:{name}' for name in PACKAGES)}",
    f"build {' '.join(f'pypi:{name}' for name in PROJECTS)} --updated-after {CUTOFF}",
]
MAKING = [
    f"bench mine live --in-project --written-after {CUTOFF} --count 2",
    "bench mine mined --count 2 --tests variations --where name[1]='C'",
    "bench compose composed --count 1 --within 0.5 --model m --judge j",
]
UPDATE = "bench update live"
CHECKING = ["bench check live", "bench check mined"]
SCORING = [
    "eval live --samples answers.jsonl --metrics none",
    "generate live@1 --model m --eval --metrics none",
    "generate live --model m --eval --metrics bleu",
]
EXPORT = "bench export live --as bundle --out bundle"


def _reply(prompt, body):
    if "It stands in the file" in prompt:
        return answering(prompt)
    return Composers(solve=SOLUTION)(prompt, body)


@contextmanager
def stand_ins(set_variable):
    """Gives the model's endpoint and the package index, as they were before the second edition."""
    with PackageIndex() as index, ChatEndpoint() as endpoint:
        offer_wheels(index)
        for name, files in PACKAGES.items():
            index.publish(name, "1.0", files | MIT)
        for name, files in PROJECTS.items():
            index.publish(name, "1.0", {"old.py": "OLD = 1\n"} | MIT)
            index.publish(name, "2.0", files | MIT, "2024-02-10")
        endpoint.reply = _reply
        set_variable("CLASSMILL_INDEX_URL", f"{index.url}/simple/")
        # A reply is kept under its endpoint's address, so that must not hold this run's port.
        set_variable("CLASSMILL_BASE_URL", "http://model.invalid/v1")
        set_variable("OPENAI_API_KEY", endpoint.key)
        set_variable("http_proxy", endpoint.url)
        set_variable("no_proxy", "127.0.0.1")
        yield endpoint, index


def publish_second_edition(index):
    index.publish("grove", "3.0", with_tests("Birch", "Elm") | MIT, "2024-05-20")


def write_samples():
    """Writes answers.jsonl: a right patch for Ash, a right class for Birch, a wrong one for Elm."""
    ids = task_ids()
    with tempfile.TemporaryDirectory() as folder:
        run_process("bench", "workspace", "live", ids["Ash"], "--out", f"{folder}/ash")
        emptied = Path(folder, "ash", "ash.py").read_text()
    sides = emptied.splitlines(keepends=True), gauge("Ash").splitlines(keepends=True)
    patch = "".join(difflib.unified_diff(*sides, "a/ash.py", "b/ash.py"))
    samples = [
        {"task_id": ids["Ash"], "patch": patch},
        {"task_id": ids["Birch"], "completion": gauge("Birch")},
        {"task_id": ids["Elm"], "completion": gauge("Elm", first="return 0")},
    ]
    Path("answers.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in samples))


def _run(*commands):
    for command in commands:
        run_process(*command.split())


def main(out):
    os.chdir(tempfile.mkdtemp())
    with stand_ins(os.environ.__setitem__) as (_, index):
        _run(*BUILDING, "release v1", *MAKING)
        publish_second_edition(index)
        _run(UPDATE, *CHECKING)
        write_samples()
        _run(*SCORING, EXPORT)
    ignore = shutil.ignore_patterns("leases", "*.lock")
    shutil.copytree("classmill-data", out / "store", ignore=ignore)
    shutil.copytree("bundle", out / "bundle")
    (out / "rows.json").write_text(json.dumps([row_counts(), row_counts("v1")]))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
