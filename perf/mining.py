"""Mine and compose from the pinned packages: the yield, the cost, and how good the problems are.

`python -m perf.mining [STORE]`. With a store, it goes on from the build and the mining there.
"""

import csv
import json
import os
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import classmill
from classmill.selection.domains import domains_of
from perf.measuring import CLASSMILL, Report, build, busy_seconds, measure, running_server
from perf.mined_checks import fresh_mutants, pass_rates, rewritten, under_plain_unittest
from perf.real_code import WORK, fresh_folder

_ROOT = Path(__file__).parents[1]
PACKAGES = _ROOT / "examples/benchmark_packages.txt"
_COUNT = 60
_SOURCES = ("repository", "variations", "pynguin", "repository,variations,pynguin")
_COMPARED_ON = "class_id < '2'"  # an eighth of the classes, as an id is a hash


def mine(store: Path, name: str, *flags: object) -> tuple[dict[str, Any], float]:
    before = busy_seconds()
    words = CLASSMILL, "bench", "mine", name, *flags, "--store", store, "--json"
    tools = {"CLASSMILL_TOOLS_PYTHON": str(_ROOT / ".tools/pynguin")}
    summary = measure(*words, variables=tools, statuses=(0, 3)).summary
    return summary, busy_seconds() - before


def _yield(label: str, summary: dict[str, Any], seconds: float) -> None:
    removed = {step["step"]: step["removed"] for step in summary["funnel"]}
    made, tried = (
        summary["problems"],
        summary["problems"] + summary["rejected"] - removed["per_repository"],
    )
    cost = f"{seconds / made:.0f} s of CPU each" if made else f"{seconds:.0f} s of CPU in all"
    print(f"{label}: {made} problems from {tried} candidates, {cost}", flush=True)


def check_problems(report: Report, store: Path, name: str) -> None:
    file, scratch = WORK / "mined.json", fresh_folder("mined-runs")
    measure(CLASSMILL, "bench", "export", name, "--out", file, "--store", store)
    problems = json.loads(file.read_text())
    words = CLASSMILL, "bench", "check", file, "--repeats", 20, "--store", scratch, "--json"
    faults = measure(*words, statuses=(0, 1)).summary["faults"]
    report.at_most(f"Faults that `bench check` finds with 20 seeds {faults or ''}", len(faults), 0)
    passed, coverage = under_plain_unittest(problems)
    report.at_least("Problems that pass under plain unittest", passed, len(problems))
    report.at_least("Mean branch coverage by coverage.py, %", 100 * coverage, 85)
    mutants = pass_rates(
        file, scratch, {one["task_id"]: list(fresh_mutants(one)) for one in problems}
    )
    survived = [passes for own in mutants.values() for passes in own]
    report.at_least(
        f"Of {len(survived):,} fresh mutants, % caught", 100 - 100 * fmean(survived), 60
    )
    rewrites = pass_rates(file, scratch, {one["task_id"]: [rewritten(one)] for one in problems})
    failed = [task_id for task_id, (passes,) in rewrites.items() if not passes]
    report.at_least(
        f"Rewrites that pass, % {failed or ''}", 100 - 100 * len(failed) / len(problems), 98
    )


def check_composing(report: Report, store: Path) -> None:
    words = CLASSMILL, "bench", "compose", "dry", "--count", 300, "--dry-run", "--store", store
    plan = measure(*words, "--json").summary
    print(f"A pool of {plan['pool']}: {plan['domains']}")
    pairs = {frozenset(pair["class_ids"]): len(set(pair["domains"])) for pair in plan["pairs"]}
    report.at_least("Distinct pairs within a domain", Counter(pairs.values())[1], 67)
    report.at_least("Distinct pairs across two", Counter(pairs.values())[2], 233)
    report.at_most("Uses of one class", max(Counter(i for pair in pairs for i in pair).values()), 8)
    report.at_least("Domains with seven classes", sum(n >= 7 for n in plan["domains"].values()), 9)
    with (_ROOT / "perf/domain_labels.csv").open() as file:
        labels = {row["class_id"]: row["domain"] for row in csv.DictReader(file)}
    connection = classmill.connect(store)
    rows = connection.sql(f"FROM classes WHERE class_id IN {tuple(labels)}").pl().to_dicts()
    agreed = sum((ours or "none") == labels[i] for i, ours in domains_of(connection, rows).items())
    share = 100 * agreed / len(labels)
    report.at_least(f"Of {len(labels)} model-labelled domains, % that agree", share, 70)


def main() -> None:
    report, store = Report(), Path(sys.argv[1]) if sys.argv[1:] else fresh_folder("mining")
    with running_server():
        build(store, "--list", PACKAGES)
        check_composing(report, store)
        summary, seconds = mine(store, "mined", "--count", _COUNT)
        _yield("All sources", summary, seconds)
        print({key: summary[key] for key in ("tiers", "tests_by_source", "means", "selection")})
        report.at_least("Problems", summary["problems"], 50)
        report.at_least("Packages", summary["repositories"], 15)
        report.at_least("Problems in the smallest tier", min(summary["tiers"].values()), 5)
        check_problems(report, store, "mined")
        for number, sources in enumerate(_SOURCES):
            flags = "--count", 1000, "--where", _COMPARED_ON, "--tests", sources
            _yield(sources, *mine(store, f"only-{number}-{os.getpid()}", *flags))
    report.finish()


if __name__ == "__main__":
    main()
