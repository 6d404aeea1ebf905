"""Run classmill's commands as a user would, and read a store."""

import json
import logging
import subprocess
import sys
from typing import NamedTuple

import pytest

import classmill
from classmill.cli.main import main
from tests.support.machine import CLASSMILL, wait_for

DATES = ("first_seen_at", "written_after", "new_after", "old_share")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    """In this process, which saves importing Prefect for each command."""

    def __init__(self, capfd):
        self.capfd = capfd

    def __call__(self, *arguments, status=0):
        self.capfd.readouterr()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["classmill", *map(str, arguments)])
            # Prefect's log handler keeps the stream that it first saw, which was another test's.
            for handler in logging.getLogger().handlers:
                if hasattr(handler, "console"):
                    patch.setattr(handler.console, "_file", sys.stderr)
            main()
        return _checked(Result(ended.value.code or 0, *self.capfd.readouterr()), status)

    def json(self, *arguments, status=0):
        return self(*arguments, "--json", status=status).json


def run_process(*arguments, status=0, command=CLASSMILL, **options):
    words = [*command, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    return _checked(Result(done.returncode, done.stdout, done.stderr), status)


def _checked(result, status):
    assert "Traceback" not in result.err, result.err
    assert status in (result.status, None), result
    return result


def task_results(prefect, summary, count):
    """What the Prefect UI shows for each task of that command's flow, once there are so many."""
    wanted = {
        "flow_run_id": {"any_": [summary["flow_run_id"]]},
        "state": {"name": {"any_": ["Completed"]}},
    }

    def recorded():
        runs = prefect.post("/task_runs/filter", json={"task_runs": wanted}).json()
        runs = [run for run in runs if run["state"]]  # a run is listed a moment before its state
        return len(runs) >= count and {run["name"]: run["state"]["message"] for run in runs}

    return wait_for(recorded, 30)


def query(sql, store=None):
    return classmill.connect(store).sql(sql).fetchall()


def column(sql, store=None):
    return sorted(value for (value,) in query(sql, store))


def tables(store=None, without_dates=False):
    """Every row of every table, in an order that does not depend on how they were stored."""
    connection = classmill.connect(store)
    dates = f"EXCLUDE ({', '.join(DATES)})" if without_dates else ""
    selections = {"all_classes": dates, "methods": "", "skipped_files": "", "repositories": ""}
    return {
        table: connection.sql(f"SELECT * {excluded} FROM {table} ORDER BY ALL").fetchall()
        for table, excluded in selections.items()
    }
