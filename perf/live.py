"""Replay a year of ten packages' real releases, by quarter, to a schedule that nobody touches.

`python -m perf.live`. The dates and the copies are checked by lines of text, which shares no code
with the product's own rules.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import httpx

import classmill
from classmill.core.cancellation import Cancellation
from classmill.core.settings import load_settings
from classmill.sources.origins import open_origin
from classmill.sources.snapshot import Revision
from classmill.sources.spec import parse_source
from perf.measuring import CLASSMILL, Report, busy_seconds, measure, own_environment
from perf.real_code import fresh_folder
from perf.replay import ReplayedIndex

_PACKAGES = Path(__file__).parents[1] / "examples/live_packages.txt"
_NAME, _PER_REPOSITORY, _CUTOFF = "live", 3, datetime(2025, 12, 1)
_QUARTERS = [datetime(2026, month, 1) for month in (3, 6, 9, 12)]
_QUARTER, _SHORTEST_LINE, _MOST_SHARED = timedelta(days=92), 25, 0.5


@contextmanager
def _scheduled(store: Path, variables: dict[str, str]) -> Iterator[str]:
    """Gives the address of Prefect's API."""
    words = [CLASSMILL, "schedule", "--cron", "* * * * *", "--bench", _NAME, "--store", str(store)]
    environment = own_environment() | variables
    with subprocess.Popen([*words, "--json"], stdout=subprocess.PIPE, env=environment) as process:
        try:
            assert process.stdout is not None
            yield json.loads(process.stdout.readline())["ui"] + "/api"
        finally:
            process.terminate()


def _next_run(api: str) -> str:
    """Waits for a scheduled run that starts from now on, and says how it ended."""
    ended = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}
    wanted = {"state": ended, "start_time": {"after_": datetime.now(UTC).isoformat()}}
    while True:
        runs = httpx.post(f"{api}/flow_runs/filter", json={"flow_runs": wanted}, timeout=120).json()
        if isinstance(runs, list) and runs:
            return "{name}: {message}".format_map(runs[0]["state"])
        time.sleep(5)


def _lines_of(text: str) -> set[str]:
    stripped = (line.strip() for line in text.splitlines())
    return {line for line in stripped if len(line) >= _SHORTEST_LINE}


@cache
def _lines_at(package: str, moment: datetime) -> set[str]:
    with closing(open_origin(parse_source(package), load_settings(), Cancellation())) as origin:
        if not isinstance(release := origin.as_of(moment), Revision):
            return set()
        files = origin.read(release).files.values()
    return set().union(*(_lines_of(data.decode(errors="replace")) for data in files))


def _share(problem: dict[str, Any], lines: set[str]) -> float:
    own = _lines_of(problem["solution_code"])
    return len(own & lines) / len(own)


def check_editions(report: Report, store: Path) -> int:
    problems = classmill.connect(store).table("problems").pl().to_dicts()

    def named(what: str, found: list[Any]) -> None:
        report.at_most(f"{what} {found or ''}", len(found), 0)

    def share_at(one: dict[str, Any], moment: datetime) -> float:
        return _share(one, _lines_at(one["repository_name"], moment))

    twice = [
        (one["task_id"], other["task_id"])
        for one, other in combinations(problems, 2)
        if one["class_id"] == other["class_id"]
        or (
            one["edition"] != other["edition"]
            and _share(other, _lines_of(one["solution_code"])) > _MOST_SHARED
        )
    ]
    named(f"Of {len(problems)} problems, those that come twice", twice)
    old = [p for p in problems if p["new_after"] < _CUTOFF or share_at(p, _CUTOFF) > _MOST_SHARED]
    named("With most of their lines in the release at the cutoff", [p["task_id"] for p in old])
    late = [p["task_id"] for p in problems if share_at(p, p["new_after"]) > _MOST_SHARED]
    named("With most of their lines in the release at new_after", late)
    early = [p["task_id"] for p in problems if share_at(p, p["new_after"] + _QUARTER) < 0.3]
    named("With under 30% of them in the release a quarter later", early)
    return len(problems)


def main() -> None:
    report, store = Report(), fresh_folder("live").resolve()
    names = [line[5:] for line in _PACKAGES.read_text().splitlines() if line.startswith("pypi:")]
    with ReplayedIndex(names, _CUTOFF) as index:
        variables = {"CLASSMILL_INDEX_URL": index.url}

        def run(*words: object) -> dict[str, Any]:
            own = CLASSMILL, *words, "--store", store, "--json"
            return measure(*own, variables=variables, statuses=(0, 3)).summary

        run("build", "--list", _PACKAGES)
        limits = "--count", 1000, "--per-repository", _PER_REPOSITORY
        run("bench", "mine", _NAME, "--in-project", "--written-after", f"{_CUTOFF:%F}", *limits)
        costs = []
        with _scheduled(store, variables) as api:
            for index.today in _QUARTERS:
                before, said = busy_seconds(), _next_run(api)
                costs.append(busy_seconds() - before)
                print(f"{index.today:%F}, {costs[-1]:,.0f} s of CPU, {said}", flush=True)
        before, quiet = busy_seconds(), run("bench", "update", _NAME)
        seconds = busy_seconds() - before
    assert not quiet["added"]
    report.at_least("Editions", quiet["editions"], len(_QUARTERS))
    report.at_most(
        f"Nothing new, {seconds:.1f} s, in % of the first edition", 100 * seconds / costs[0], 5
    )
    made = check_editions(report, store)
    print(f"For 1,000 a month: {1000 * 12 * len(names) / made:,.0f} such repositories, and")
    print(f"{1000 * sum(costs) / made / 3600:,.1f} core-hours if each is mined once a quarter")
    report.finish()


if __name__ == "__main__":
    main()
