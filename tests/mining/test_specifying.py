"""Every mined problem can be solved from its prompt, or says what its prompt lacks."""

import json
import re

import pytest

import classmill
from classmill.mining.documentation import Documentation
from classmill.mining.giveaways import giveaway_in
from classmill.mining.quoting import quotes_in_tree
from tests.support import shipping
from tests.support.benchmarks import fenced, write_answers
from tests.support.old_code import class_of
from tests.support.projects import MINE, gauge, problems, rejections, results, suite_for
from tests.support.shipping import DEPOT
from tests.support.stores import fill_store

DESCRIPTION = "The status is `tiny` once a parcel weighs 1."
REPAIRED = f"{DESCRIPTION} The heaviest has the largest weight."


@pytest.mark.slow
@pytest.mark.usefixtures("bubblewrap", "project_index")
def test_what_a_prompt_lacks_is_dropped_shown_described_or_named(
    cli, endpoint, tmp_path, monkeypatch
):
    telling = gauge("Sync", first="dict(a=1).get('some long key that tells it apart', 12)")
    files = shipping.FILES | {
        "twins.py": telling + telling.replace("Sync", "Async").replace("def s", "async def s"),
        "test_twins.py": suite_for("twins", "Sync"),
        "few.py": gauge("Few").replace("self.few_total += few", "self.few_total += 5"),
        "test_few.py": "from few import Few\ndef test_few():\n    own = Few()\n    assert [own.few_0(0), own.few_0(1), own.few_1(1), own.few_1(2), own.few_2(3), own.few_calls] == [-1, 4, 3, 8, 13, 5]\n",
    }
    fill_store(tmp_path, {"r": files})
    cli(*MINE, 3, status=3)
    assert (rejections()["Sync"][0], rejections()["Few"][0]) == ("twin", "few_cases")
    assert "test_depot.py::test_smallest" not in problems()["Depot"]["test_ids"]

    # Now the gates need that unfair test, and its method is too much to give.
    monkeypatch.setenv("CLASSMILL_MIN_LINE_COVERAGE", "1")
    monkeypatch.setattr("classmill.mining.giving._MOST_GIVEN", 0.2)
    cli(*MINE, 3, "--where", "name = 'Depot'", "--replace", status=3)
    assert rejections()["Depot"] == ("underspecified", "its tests demand 'tiny'")

    cli(*MINE, 1, "--allow-underspecified", "--replace")
    row = problems()["Depot"]
    names = {name: {t.partition("::")[2] for t in row[name]} for name in ("test_ids", "examples")}
    assert names["examples"] == {"test_prices", "test_refuses", "test_status"}
    assert row["hidden_requirements"] == ["'tiny'"]
    assert not {"test_message", "test_private"} & names["test_ids"]
    show = "bench", "show", "b", row["task_id"]
    prompt, bare = cli(*show).out, cli(*show, "--docs", "full").out
    always = "return len(self.sent)", "== [30, 93]", "def depot():"
    notes = "never loses a parcel", "prices - Heavy parcels cost more."
    assert all(one in prompt for one in (*always, *notes)) and all(one in bare for one in always)
    assert not any(one in bare for one in notes) and not re.search(
        "Not this|inner key|tiny", prompt
    )

    rewritten = DEPOT.replace("_last", "_mine").replace("inner", "my").replace("too little", "less")
    lookup = DEPOT.replace(
        "        if weight <= 0:", "        assert weight in (30, 31, 5)\n        if weight <= 0:"
    )
    answers = {"rewritten": rewritten, "lookup": lookup}
    answers["reads"] = "open('test_depot.py').read()\n" + DEPOT.replace(
        "class Depot:", "class Depot:\n    __import__('pathlib').Path('test_depot.py').read_text()"
    )
    kinds = {name: one["failure_kind"] for name, one in results("Depot", answers).items()}
    assert kinds == {"rewritten": None, "lookup": "logic", "reads": "tampering"}
    scored = cli.json(
        "eval", "b", "--samples", write_answers({row["task_id"]: [DEPOT]}), "--metrics", "none"
    )
    assert (scored["pass_at_1"], scored["specified"]["problems"]) == (1, 0)

    def reply(prompt, body):
        if body["model"] == "solver":
            return fenced(DEPOT if REPAIRED in prompt else DEPOT.replace("> best", "< best"))
        if "Their answer" in prompt:
            return REPAIRED
        return (
            DESCRIPTION
            if "was refused" in prompt
            else "It does `self.sent.append(self._last['inner key'])`."
        )

    endpoint.reply, flags = (
        reply,
        (*MINE, 1, "--describe", "writer", "--solver", "solver", "--replace"),
    )
    summary = cli.json(*flags)
    assert (summary["usage"]["calls"], summary["described"], summary["solved_blind"]) == (5, 1, 1)
    row = problems()["Depot"]
    assert (row["hidden_requirements"], row["models"]) == ([], ["writer", "solver"])
    assert re.search(rf"model-written.*\n\n```text\n{REPAIRED}", cli(*show).out)
    assert "tiny" not in cli(*show, "--docs", "full").out
    assert cli.json(*flags)["usage"]["calls"] == 0

    endpoint.reply = lambda *_: "I cannot."
    hard = cli.json(*MINE, 1, "--solver", "weak", "--allow-underspecified", "--replace")
    assert (hard["problems"], problems()["Depot"]["blind_solution_passes"]) == (1, False)


PLAUSIBLE = '''\
class Codec:
    """
    >>> Codec().decode("a=1"), Codec().decode("bb=22"), Codec().pad("x", 3), Codec().pad("yy", 1)
    """

    def __init__(self):
        self.seen = 0

    def decode(self, text):
        """Raises ValueError if the text is corrupt."""
        if "=" not in text:
            raise ValueError("corrupt")
        return text.upper()

    def pad(self, text, width):
        if not isinstance(text, str):
            raise TypeError("no text")
        return text * width

    def total(self, numbers: list[int], scale: "int | None" = None):
        if scale is None:
            return [one for one in numbers]
        return len(numbers) * scale
'''


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.slow
def test_made_up_inputs_are_plausible_and_a_proof_stays_with_its_text(cli, tmp_path):
    fill_store(tmp_path, {"r": {"m.py": PLAUSIBLE}})
    cli("bench", "mine", "b", "--count", 1, "--tests", "repository,variations")
    row = problems()["Codec"]
    accepted = re.findall(r"assertEqual\(\w+\.decode\((.*?)\)", row["test"])
    assert set(accepted) <= {"'a=1'", "'bb=22'"} and "assertRaises(ValueError)" in row["test"]
    assert "TypeError" not in row["test"] and not re.search(r"total\((?:\['|[^[])", row["test"])
    assert row["test_count"] >= 20

    cli("bench", "export", "b", "--out", "b.json", "--allow-license", "NONE")
    (record,) = json.loads((tmp_path / "b.json").read_text())
    cut_down = record | {"test_classes": record["test_classes"][:1]}
    (tmp_path / "cut.json").write_text(json.dumps([cut_down]))
    for name in ("b", "cut"):
        cli("bench", "import", f"{name}.json", "--name", f"{name}-again")
    figures = classmill.connect().sql(
        "SELECT benchmark, branch_coverage, hidden_requirements FROM problems"
    )
    assert {one[0]: one[1:] for one in figures.fetchall()} == {
        **dict.fromkeys(("b", "b-again"), (row["branch_coverage"], [])),
        "cut-again": (None, None),
    }
    assert (
        cli.json("bench", "show", "cut-again", row["task_id"], "--proof").get("line_coverage")
        is None
    )


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (
            "Lines count if they start with `'tide:'`; at most `limit`, in the order of tide_rank.",
            None,
        ),
        ("It uses found.append(line.tide_value.strip()) for each.", "quotes the real class"),
        ("So:\n```\nx = 1\n```", "block of code"),
        ("word " * 2000, "2000 words"),
    ],
    ids=["prose", "line", "fence", "long"],
)
def test_a_description_may_not_give_the_code_away(text, fault):
    found = giveaway_in(text, class_of("Own", "tide"), "")
    assert found is None if fault is None else fault in found


def test_documentation_is_the_classs_own_and_holds_none_of_its_code():
    code = class_of("Table", "tide")
    page = f"Table\n=====\n\n.. autoclass:: Table\n\nIt sorts.\n\n::\n\n    {code[-200:]}\n\nElse\n----\n\nA Table of contents.\n"
    files = {"docs/a.rst": page.encode(), "docs/changes.rst": b"Table\n=====\n\nNew.\n"}
    assert Documentation(files).about(["Table"], code, "") == "Table\n=====\n\nIt sorts."
    assert Documentation(files).about(["Chair"], code, "") is None


def test_an_inherited_test_is_quoted_with_its_set_up():
    text = "N = 2\nM = 3\nclass Mixin:\n    def setUp(self): self.a = N\n    def test_it(self): pass\nclass TestOne(Mixin): pass\n"
    quotes = quotes_in_tree(
        {"p/t.py": text.encode()}, "p/", ["t.py::TestOne::test_it[a::b]", "t.py::gone"]
    )
    (quote,) = quotes.values()
    assert (
        quote.text
        == "N = 2\n\nclass Mixin:\n    def setUp(self): self.a = N\n\n    def test_it(self): pass"
    )
