"""Mining and scoring by date: what is new, what a model may remember, and what a release holds."""

import re

import pytest

from tests.mining.test_mining import MINE, problems, rejected, watch_attempts
from tests.support.benchmarks import write_answers
from tests.support.commands import column, query
from tests.support.minable import counter
from tests.support.old_code import class_of, function
from tests.support.releases import MIT, cut, dropped_of, licensed_store
from tests.support.repositories import Repository

pytestmark = pytest.mark.usefixtures("bubblewrap")
CUTOFF = "2023-01-01"


@pytest.mark.slow
def test_from_a_history_to_scores_by_period(cli, tmp_path, monkeypatch):
    before = re.sub(
        r"if (step > \d):\n.*\+= step\n        return (.*)",
        r"\2 = \2 + step * (\1)\n        return (lambda: \2)()",
        counter("Rewritten"),
    )
    files = {"old.py": counter("Old"), "edited.py": counter("Edited"), "rewritten.py": before}
    repository = Repository(tmp_path / "dated")
    repository.commit(files | MIT, "2020-01-01")
    cli("build", repository.path)
    cut()
    files = {"new.py": counter("New"), "rewritten.py": counter("Rewritten")}
    repository.commit(files | {"edited.py": counter("Edited", effect="step += 0")}, "2024-03-20")
    cli("refresh", "--updated-after", CUTOFF)
    flags = *MINE, 4, "--tests", "variations"
    first = cli.json(*flags)
    assert column("SELECT name FROM classes WHERE new_after IS NOT NULL") == ["New", "Rewritten"]
    assert column("SELECT class_name FROM problems WHERE new_after IS NOT NULL") == ["New"]

    answers = {
        p["task_id"]: [p["skeleton" if p["class_name"] == "New" else "solution_code"]]
        for p in problems()
    }
    words = "eval", "b", "--samples", write_answers(answers), "--metrics", "none"

    def periods(*more):
        found = cli.json(*words, *more)["periods"].items()
        return {
            name: (one["problems"], one["pass_at_1"]["value"])
            for name, one in found
            if one["problems"]
        }

    assert periods("--cutoff", "2024-02-01") == {
        "before": (1, 1),
        "edited": (2, 1),
        "after": (1, 0),
    }
    assert periods("--cutoff", "2024-02-01", "--include-edited")["after"][0] == 3
    assert periods("--cutoff", "2024-03-10").keys() == {"before", "unknown"}
    result = cli(*words, "--cutoff", "2024-02-01")
    assert re.search("Existed before +Edited after +New after", result.out)
    assert "The release v1 holds 1 of the references" in result.err
    assert cli.json("bench", "list")["benchmarks"][0]["leaks"][0]["release"] == "v1"
    assert cli.json(*words, "--written-after", CUTOFF)["problems"] == 1
    assert cli.json(*words, "--written-after", CUTOFF, "--include-edited")["problems"] == 3
    assert "no problem of b" in cli(*words, "--written-after", "2024-04-01", status=2).err

    # A better date changes the periods, and nothing else.
    tried = watch_attempts(monkeypatch)
    cli("refresh", "--updated-after", "2024-03-10")
    assert cli.json(*flags)["benchmark_hash"] == first["benchmark_hash"] and not tried
    assert periods("--cutoff", "2024-03-10")["after"] == (1, 0)
    assert query("SELECT count(DISTINCT group_id) FROM runs WHERE written_after IS NULL") == [(1,)]

    cli(*flags, "--written-after", CUTOFF, "--replace", status=3)
    assert column("SELECT class_name FROM problems") == ["New"]
    assert rejected()["Rewritten"][0] == "old_version_passes"
    assert (
        cli.json(*MINE, 1, "--release", "v1", "--replace", "--tests", "variations")["problems"] == 1
    )
    assert (
        "training_repository" in cli(*MINE, 1, "--exclude-release", "v1", "--replace", status=3).err
    )


@pytest.mark.parametrize("is_dated", [True, False])
def test_code_that_is_older_in_another_repository_is_not_new(cli, tmp_path, is_dated):
    origin, taker = Repository(tmp_path / "origin"), Repository(tmp_path / "taker")
    origin.commit({"m.py": function("ash") if is_dated else class_of("First", "ash")}, "2020-01-01")
    taker.commit({"m.py": ""}, "2020-01-01")
    taker.commit({"m.py": class_of("Taken", "ash", "elm") + class_of("Own", "fir")}, "2024-03-20")
    if is_dated:
        origin.commit({}, "2024-01-01")
    else:
        cli("build", origin.path)
    cli("build", origin.path, taker.path, "--updated-after", CUTOFF)
    words = "bench", "sample", "s", "--count", 3, "--written-after", CUTOFF
    assert "0 full, 0 partial, 1 none" in cli(*words, status=1).err
    assert "0 full, 0 partial, 2 none" in cli(*words, "--include-edited", status=1).err


def test_a_release_holds_no_reference_of_any_benchmark(bare_cli, tmp_path):
    mined = [counter("Whole", "full"), counter("Part", "partial"), counter("Bare")]
    heir = "\nclass Heir(Bare):\n    pass\n"
    licensed_store(tmp_path, {"r": {"m.py": "".join(mined) + heir, "n.py": "class Free: pass\n"}})
    bare_cli("bench", "sample", "s", "--count", 3)
    cut()
    assert {name: reason for name, (reason, _) in dropped_of().items()} == dict.fromkeys(
        ("Whole", "Part", "Bare", "Heir"), "contaminated"
    )
    assert "leaks" not in bare_cli.json("bench", "list")["benchmarks"][0]
