"""Small repositories that move, and a live benchmark of them."""

from tests.support.commands import query
from tests.support.minable import counter
from tests.support.projects import gauge, suite_for
from tests.support.releases import MIT
from tests.support.repositories import Repository

CUTOFF = "2024-01-01"
STANDALONE, IN_PROJECT = ("--tests", "variations"), ("--in-project",)


def alone(*names):
    return {f"{name.lower()}.py": counter(name) for name in names}


def with_tests(*names):
    files = {f"{name.lower()}.py": gauge(name) for name in names}
    return files | {f"test_{name.lower()}.py": suite_for(name.lower(), name) for name in names}


def project(folder, files, terms=MIT):
    """It is older than the cutoff, and those files are from February."""
    repository = Repository(folder)
    repository.commit({**terms, "old.py": counter("Old")}, "2020-01-01")
    repository.commit(files, "2024-02-10")
    return repository


def start(cli, repositories, *flags):
    cli("build", *(one.path for one in repositories), "--updated-after", CUTOFF)
    words = "bench", "mine", "live", "--written-after", CUTOFF, "--count", 50
    return cli.json(*words, *flags, status=None)


def editions(store=None):
    rows = query("SELECT edition, list_sort(list(class_name)) FROM problems GROUP BY ALL", store)
    return dict(rows)


def task_ids(store=None):
    return dict(query("SELECT class_name, task_id FROM problems", store))


def references(store=None):
    rows = query("SELECT task_id, solution_code FROM problems ORDER BY ALL", store)
    return {task_id: [code] for task_id, code in rows}


def answering(prompt, _body=None):
    """A model that writes each class whose name starts with a vowel."""
    name = prompt.partition("specification of the class `")[2].partition("`")[0]
    is_in_project = "It stands in the file" in prompt
    return (gauge if is_in_project else counter)(name) if name[0] in "AEIOU" else "No."
