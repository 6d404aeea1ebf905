import csv
import io
import random
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import classmill
from classmill.report.predicting import cross_validate
from classmill.store.schema import METRICS
from tests.support.benchmarks import RIGHT, TEST, WRONG, problem, write_benchmark
from tests.support.commands import query
from tests.support.machine import ROOT, program
from tests.support.releases import MIT, cut
from tests.support.stores import fill_store, open_store

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><b>$x$"
FORMULA = "=1+1|'x'!A0"


@pytest.fixture
def opened():
    """Opens a file in Chromium, with the network off. Nothing may go wrong on the way."""
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.set_default_timeout(30_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda one: one.is_navigation_request() or faults.append(one.url))

        def open_file(name):
            page.goto(Path(name).absolute().as_uri())
            return page

        yield open_file
        browser.close()
    assert faults == []


def score(label, good, count=12, **options):
    wrong = [
        WRONG,
        RIGHT.replace("return sum(self.items)", f"raise ValueError({HOSTILE!r})"),
        "class (",
    ]
    answers = [
        {"task_id": f"T_{n}", "completion": RIGHT if n < good else wrong[n % 3]}
        for n in range(count)
    ]
    return classmill.evaluate("bench", answers, model=label, metrics=["rouge_l"], **options)


@pytest.fixture
def scored(bare_cli, bubblewrap):
    dates = [{"first_seen_at": "2020-01-01"}, {"written_after": "2025-01-01"}]
    problems = [problem(f"T_{n}", **dates[n % 2]) for n in range(12)]
    broken = problem(FORMULA, test=TEST.replace("[5]", "[6]"))
    bare_cli("bench", "import", write_benchmark(*problems, broken))
    bare_cli("bench", "check", "bench", "--repeats", 1, status=1)
    return [score(HOSTILE, 9, cutoff="2024-01-01"), score(FORMULA, 3), score("a_b%", 2, count=4)]


def cells(figure):
    return [row.locator("td").all_inner_texts() for row in figure.locator("tbody tr").all()]


@pytest.mark.slow
def test_the_report_of_a_real_corpus_in_a_browser(cli, scored, opened, tmp_path):
    import jinja2

    package = Path(jinja2.__file__).parent
    files = {f"templates/{path.name}": path.read_text() for path in package.glob("*.py")}
    hostile = f'class Hostile:\n    """{HOSTILE} """\n'
    fill_store(tmp_path, {"real": files | MIT, "=odd": {"<i>.py": hostile}}, radon=True)
    cut()
    summary = cli.json("report", "--figures", "figures")
    page = opened("report.html")

    sample = page.locator("#sample")
    sample.locator("input").fill("lrucache")
    panes = sample.locator("pre").all_text_contents()
    assert [tuple(panes)] == query(
        "SELECT class_skeleton, human_written_code FROM classes WHERE name = 'LRUCache'"
    )
    sample.locator("input").fill("onerror=")
    assert sample.locator("li").count() == 1 and HOSTILE in sample.locator("pre").first.inner_text()

    together, apart = page.locator("[data-name^=pass-at-1]").all()
    for row, run in zip([*cells(together), *cells(apart)], scored, strict=True):
        estimate = run["pass_at_k"]["class_success"]["1"]
        assert row[0] == run["model"]
        assert row[2] == "{:.1f} [{:.1f}, {:.1f}]".format(
            *(100 * value for value in estimate.values())
        )
    assert page.locator("[data-name^=cutoffs] svg").count() == 1
    assert "Too little data" in page.locator("[data-name^=prediction]").first.inner_text()

    failures = page.locator("[data-name^=failures-by-run]").first
    (count,) = query(
        f"SELECT count(*) FROM sample_results WHERE run_id = '{scored[1]['run_id']}' "
        "AND failure_kind = 'logic'"
    )
    failures.locator("tbody tr").nth(1).get_by_role("button").last.click()
    dialog = page.locator("dialog")
    dialog.locator("li").first.wait_for()
    assert (dialog.locator("li").count(),) == count == (6,)
    dialog.locator("input").fill("valueerror")
    message, answer, reference = dialog.locator("pre").all_text_contents()
    assert (
        message == f"AddTest.test_one\nValueError: {HOSTILE}"
        and "onerror" in answer
        and RIGHT in reference
    )
    dialog.get_by_text("Close").click()
    page.locator("[data-name^=failures-by-complexity] button.drill").first.click()
    page.get_by_text("complexity 0-9").wait_for()
    dialog.get_by_text("Close").click()
    assert page.locator("img, b").count() == 0 and page.title() != "run"

    for kind in ("SVG", "CSV"):
        with page.expect_download() as saving:
            page.locator("[data-name=tiers]").get_by_role("button", name=kind).click()
        shutil.copy(saving.value.path(), f"saved.{kind}")
    assert ElementTree.parse("saved.SVG").getroot().tag.endswith("svg")
    assert Path("saved.CSV").read_text("utf-8-sig") == Path("figures/tiers.csv").read_text()

    for figure in page.locator("figure:has(footer)").all():
        file, *flags = figure.locator("footer code").inner_text().split()
        printed = cli("sql", "--file", ROOT / file, *flags, "--format", "csv", "--spreadsheet").out
        rows = Path(f"figures/{figure.get_attribute('data-name')}.csv").read_text()
        assert set(_values(rows)) <= set(_values(printed)) and len(_values(rows)) > 1, file
        assert not any(
            cell.startswith(("=", "+", "-", "@"))
            for row in csv.reader(io.StringIO(rows))
            for cell in row
        )
    drawn = page.locator("[data-name=funnel] svg text").all_text_contents()
    assert drawn[-1] == str(*query("SELECT count(*) FROM classes")[0])
    assert all(ElementTree.parse(path) for path in summary["figures"] if path.endswith(".svg"))

    cli("report", "--release", "v1", "--out", "release.html")
    assert opened("release.html").locator("section").count() == 1


def _values(text):
    def value(cell):
        return (
            round(float(cell), 9)
            if re.fullmatch(r"-?[\d.]+(e-?\d+)?", cell) and cell.count(".") < 2
            else cell
        )

    return [tuple(map(value, row)) for row in csv.reader(io.StringIO(text))]


@pytest.mark.slow
def test_a_store_without_classes_or_runs_says_what_to_do(bare_cli, tmp_path):
    assert "classmill build" in bare_cli("report", status=1).err
    open_store()
    bare_cli("report")
    assert all(
        f"classmill {name}" in Path("report.html").read_text()
        for name in ("build", "bench", "eval")
    )
    fill_store(tmp_path, {"one": {"m.py": "class A: pass"}})
    assert bare_cli.json("report")["classes_in_sample"] == 1
    assert (
        "classmill build" not in (text := Path("report.html").read_text())
        and "classmill eval" in text
    )
    assert "no run yet" in bare_cli("leaderboard").err


def test_tables_for_a_paper_keep_names_as_text(bare_cli, scored):
    latex = bare_cli("leaderboard", "--format", "latex").out
    assert (
        latex.count(r"\begin{tabular}") == 4 and r"a\_b\% & 4 & 50.0" in latex and r"\$x\$" in latex
    )
    markdown = bare_cli("leaderboard", "--format", "markdown").out
    assert r"| =1+1\|'x'\!A0 | 12 | 25.0 [" in markdown and not re.search(r"(?<!\\)<", markdown)
    groups = bare_cli.json("leaderboard")["groups"]
    assert [[run["class_pass"] for run in group["runs"]] for group in groups] == [
        [0.75, 0.25],
        [0.5],
    ]
    ids = [run["run_id"] for run in scored[:2]]
    assert (
        "| Class pass@1, % | 75.0 | 25.0 | -50.0 ["
        in bare_cli("compare", *ids, "--format", "markdown").out
    )
    assert r"pass@1, \% & 75.0 & 25.0" in bare_cli("compare", *ids, "--format", "latex").out
    bands = (ROOT / "sql/report/difficulty.sql").read_text().rstrip(";\n")
    ((rate, low, high),) = query(
        f"SELECT pass_rate, low, high FROM ({bands}) "
        f"WHERE dimension = 'doc_tier' AND group_id = '{scored[0]['group_id']}'"
    )
    assert (rate, low, high) == pytest.approx(
        (0.5, 0.2538, 0.7462), abs=1e-4
    )  # Wilson's, for 6 of 12


def test_the_predictor_finds_a_real_signal_and_none_in_noise():
    chance = random.Random(0)
    rows = [{one.name: chance.randrange(50) for one in METRICS} for _ in range(200)]
    signal = cross_validate([row | {"rate": float(row["CountLine"] < 20)} for row in rows])
    noise = cross_validate([row | {"rate": float(chance.random() < 0.4)} for row in rows])
    assert signal.gain["low"] > 0.05 and noise.gain["low"] < 0 and noise.model > noise.constant
    assert cross_validate([row | {"rate": 1.0} for row in rows]) is None
