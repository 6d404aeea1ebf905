import json
import re
from pathlib import Path

import pytest

from classmill.composing.attempt import STEPS
from classmill.live.screen import EditionScreen
from classmill.making.steps import MEANINGS, meaning_of
from classmill.mining.projects.job import ProjectMining
from classmill.mining.standalone.job import StandaloneMining
from tests.support.commands import column, query
from tests.support.machine import ROOT
from tests.support.releases import cut, large_class, licensed_store
from tests.support.stores import fill_store


def written(name, words, tier="full", size=1):
    doc = f'"""{words}."""' if tier != "none" else ""
    steps = "".join(f"        if {name}_{n}:\n            x += {n}\n" for n in range(size))
    method_doc = doc if tier == "full" else ""
    first = words.split()[0].lower()
    body = f"        {method_doc}\n{steps}        return x\n"
    return f"class {name}:\n    {doc}\n    def {first}(self, x):\n{body}"


def test_neighbours_by_metrics_and_by_text(bare_cli, tmp_path):
    classes = [
        written("Asked", "Parse invoices", size=5),
        written("SameShape", "Draw circles", size=5),
        written("NearShape", "Sort names", size=6),
        written("SameWords", "Parse invoices quickly", size=40),
    ]
    fill_store(tmp_path, {"one": {"m.py": "".join(classes), "test_m.py": classes[0]}})

    def nearest(*flags):
        return [
            (n["class_name"], n["distance"])
            for n in bare_cli.json("similar", "Asked", *flags)["neighbours"]
        ]

    assert [name for name, _ in nearest()] == ["m.SameShape", "m.NearShape", "m.SameWords"]
    assert nearest("-k", 1) == [("m.SameShape", 0)]
    assert nearest("--by", "text")[0][0] == "m.SameWords"
    assert "m.SameShape" in bare_cli("similar", "Asked").out


@pytest.fixture
def corpus(tmp_path):
    tiers = {"full": 3, "partial": 4, "none": 6}
    files = {
        f"{tier}.py": "".join(
            written(f"{tier.title()}{n}", "Count sheep", tier, n + 1) for n in range(count)
        )
        for tier, count in tiers.items()
    }
    fill_store(tmp_path, {"one": files, "fork": {"full.py": files["full.py"]}})


@pytest.mark.usefixtures("corpus")
def test_a_sample_is_even_seeded_and_without_copies(bare_cli):
    def drawn(name, *flags):
        return bare_cli.json("bench", "sample", name, "--count", 6, *flags)

    first = drawn("a")
    assert first["tiers"] == {"full": 2, "partial": 2, "none": 2}
    assert (
        drawn("b")["benchmark_hash"]
        == first["benchmark_hash"]
        != drawn("c", "--seed", 1)["benchmark_hash"]
    )
    assert "--replace" in bare_cli("bench", "sample", "a", "--count", 6, "--seed", 1, status=1).err
    assert "lose or change 3 of" in bare_cli("bench", "sample", "b", "--count", 3, status=1).err
    assert column("SELECT problems FROM benchmarks WHERE benchmark = 'b'") == [6]
    assert bare_cli.json("bench", "sample", "b", "--count", 3, "--replace")["problems"] == 3
    short = bare_cli.json("bench", "sample", "a", "--count", 30, status=3)
    assert (short["problems"], short["available"]) == (9, {"full": 3, "partial": 4, "none": 6})
    assert query(
        "SELECT removed FROM benchmark_steps WHERE step = 'near_duplicate' AND benchmark = 'a'"
    ) == [(3,)]
    assert (
        "where removed 16"
        in bare_cli("bench", "sample", "d", "--count", 3, "--where", "false", status=1).err
    )
    assert (
        "--where" in bare_cli("bench", "sample", "d", "--count", 3, "--where", "nope", status=2).err
    )


@pytest.mark.usefixtures("corpus")
def test_a_sample_is_scored_by_similarity_with_no_sandbox(cli, endpoint, monkeypatch):
    monkeypatch.setenv("CLASSMILL_SANDBOX", "docker")  # which is not there
    cli("bench", "sample", "s", "--count", 3)
    codes = dict(query("SELECT class_name, solution_code FROM problems"))
    endpoint.reply = lambda prompt, _: next(c for name, c in codes.items() if f"`{name}`" in prompt)
    flags = ["--model", "m", "--eval", "--metrics", "rouge_l", "--strategy", "compositional"]
    summary = cli.json("generate", "s", *flags)["eval"]
    assert (summary["protocol"], summary["pass_at_1"], summary["pass_at_k"]) == (
        "similarity",
        None,
        {},
    )
    assert (
        summary["similarity"]["rouge_l"]["mean"] == 1 > summary["similarity"]["rouge_l"]["skeleton"]
    )
    Path("empty.jsonl").write_text(
        "\n".join(
            json.dumps({"task_id": t, "completion": ""})
            for t in column("SELECT task_id FROM problems")
        )
    )
    assert (
        "similarity alone"
        in cli("eval", "s", "--samples", "empty.jsonl", "--metrics", "rouge_l").out
    )
    assert cli.json("compare", "m", "empty")["similarity"]["rouge_l"]["difference"]["value"] == -1
    assert "has no test" in cli("bench", "check", "s", status=2).err


def test_examples_never_give_the_answer_away(cli, endpoint, tmp_path):
    asked = large_class("Asked")
    others = {
        "copy": asked.replace("class Asked", "class Renamed"),
        "namesake": written("Asked", "Run Asked"),
        "fair": written("Fair", "Run Asked things", "partial") + written("Bare", "Run", "none"),
    }
    licensed_store(tmp_path, {"own": asked + written("Sibling", "Run Asked"), **others})
    where = "name IN ('Fair', 'Bare') OR name = 'Asked' AND repository_name LIKE '%own'"
    cli("bench", "sample", "s", "--count", 1, "--where", where)
    endpoint.reply = lambda *_: "pass"
    summary = cli.json("generate", "s", "--model", "m", "--examples", 5)
    (prompt,) = endpoint.prompts
    assert "class Fair" in prompt and prompt.count("class Asked") == 1
    assert "Sibling" not in prompt and "Renamed" not in prompt
    assert summary["short_of_examples"] == 1


def test_a_release_is_a_source_and_holds_no_sampled_class(cli, tmp_path):
    tiers = ("full", "partial", "none")
    licensed_store(
        tmp_path,
        {tier: written(f"Doc{tier}", "Count sheep", tier, n + 3) for n, tier in enumerate(tiers)},
    )
    cli("bench", "sample", "before", "--count", 3)
    assert cut("v0")["dropped"]["contaminated"] == 3
    cli("remove", "--benchmark", "before")
    assert cut()["classes"] == 3
    assert cli.json("bench", "sample", "s", "--count", 3, "--release", "v1")["problems"] == 3
    assert len(cli.json("similar", "Docfull", "--release", "v1")["neighbours"]) == 2
    refused = cli("bench", "sample", "t", "--count", 3, "--exclude-release", "v1", status=1)
    assert "training_repository removed 1" in refused.err
    cli("export", "v1", "--as", "openclassgen", "--out", "paper.csv")
    cli("import", "openclassgen", "paper.csv")
    assert (
        cli.json("bench", "sample", "p", "--count", 3, "--release", "openclassgen")["problems"] == 3
    )
    assert cli.json("similar", "Docfull", "--release", "openclassgen", "--by", "text")["neighbours"]


def test_every_step_of_a_funnel_has_a_meaning():

    source = "".join(path.read_text() for path in (ROOT / "classmill").rglob("*.py"))
    named = re.findall(r'\.(?:keep|drop|remove)\(\s*"(\w+)"(?:,| if)', source)
    listed = *STEPS, *EditionScreen.steps, *ProjectMining.steps, *StandaloneMining.steps
    assert len(named) > 15 and {*named, *listed} - MEANINGS.keys() == set()
    assert meaning_of("branch_coverage", {"min_branch_coverage": 0.85}).startswith(
        "Its tests take under 85%"
    )
