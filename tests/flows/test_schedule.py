import json
import signal
import subprocess
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx
import pytest

from classmill.flows import cron as timetables
from classmill.flows.server_state import ServerState
from classmill.store.releases import release_names
from tests.support.commands import column
from tests.support.machine import CLASSMILL, free_port, is_listening, program, running, wait_for
from tests.support.releases import MIT, rows_of
from tests.support.repositories import make_repositories, one_class
from tests.support.stores import open_store

NAMES = "SELECT name FROM classes"


@contextmanager
def serving(*arguments):
    command = [*CLASSMILL, *arguments, "--json"]
    with running(command, stdout=subprocess.PIPE) as process:
        yield process, json.loads(process.stdout.readline())


@contextmanager
def browser_page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 1200})
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1", "file:")),
            lambda route: route.abort(),
        )
        yield page
        browser.close()


def runs_in(ask, state):
    wanted = {
        "flow_runs": {"state": {"type": {"any_": [state]}}, "deployment_id": {"is_null_": False}}
    }
    return ask("/flow_runs/filter", json=wanted).json()


@pytest.mark.slow
def test_a_scheduled_run_takes_a_new_commit_and_the_ui_shows_it(
    cli, own_prefect_home, git_server, github, monkeypatch
):
    program("chromium")
    monkeypatch.setenv("CLASSMILL_GITHUB_URL", git_server.url)
    old, found = git_server.repository("owner/old"), git_server.repository("owner/found")
    old.commit({**MIT, "a.py": one_class("First")})
    found.commit({})
    found.commit({"a.py": one_class("Found")}, "2022-01-01")
    cli("discover")
    cli("build", "owner/old")
    old.commit({"b.py": one_class("Second")}, "2022-01-01")
    github.add("owner/found")

    flags = "--cron", "* * * * *", "--updated-after", "2021-01-01", "--discover"
    flags += "--release", "weekly", "--written-after", "2021-01-01"
    with serving("schedule", *flags) as (schedule, served):
        api, state = served["ui"] + "/api", ServerState(own_prefect_home)
        assert httpx.post(f"{api}/deployments/filter", json={}).status_code == 401
        login = tuple(state.server()["secret"].split(":"))

        def ask(path, **options):
            return httpx.post(api + path, auth=login, timeout=60, **options)

        [run, *_] = wait_for(lambda: runs_in(ask, "COMPLETED"), 240, 1)
        assert column(NAMES) == ["First", "Found", "Second"]
        assert column(NAMES + " WHERE written_after = '2022-01-01'") == ["Found", "Second"]
        count = {"task_runs": {"flow_run_id": {"any_": [run["id"]]}}}
        wait_for(lambda: ask("/task_runs/count", json=count).json() >= 9, 60, 0.5)
        [release, *_] = release_names(open_store())
        assert release.startswith("weekly-")
        assert sorted(rows_of(release, NAMES)) == [("Found",), ("Second",)]
        schedule.send_signal(signal.SIGTERM)
        assert schedule.wait(60) == 0

    port = free_port()
    monkeypatch.setenv("BROWSER", "sh -c 'echo $0 >opened' %s")
    with serving("ui", "--port", port) as (ui, shown), browser_page() as page:
        assert shown == {"ui": f"http://127.0.0.1:{port}"}
        opened = wait_for(lambda: Path("opened").exists() and Path("opened").read_text().strip())
        assert opened == state.sign_in.as_uri() and state.server()["secret"] != ":".join(login)
        page.goto(opened)
        page.get_by_role("link", name="Runs", exact=True).first.click()
        page.get_by_role("link", name=run["name"]).first.click()
        page.get_by_text("owner/old: ").first.wait_for()
        page.get_by_role("tablist").get_by_text("Task Runs").click()
        for stage in ("fetch", "parse", "measure", "store"):
            page.get_by_role("link", name=f"{stage} owner/old").wait_for()
        page.get_by_role("tablist").get_by_text("Artifacts").click()
        page.get_by_text("classmill-refresh-summary").first.click()
        row = page.get_by_role("row").filter(has_text="owner/old")
        assert row.inner_text().split()[:5] == ["owner/old", "changed", "1", "0", "0"]
        ui.send_signal(signal.SIGINT)
        assert ui.wait(60) == 130
    assert not is_listening(port)


@pytest.mark.slow
def test_runs_never_overlap(cli, prefect, git_server, monkeypatch):
    repository = git_server.repository("a/b")
    repository.commit({"a.py": one_class("A")})
    cli("build", repository.url)
    git_server.is_open.clear()
    api = str(prefect.base_url).rstrip("/")
    monkeypatch.setenv("PREFECT_API_URL", api)

    with serving("schedule", "--cron", "@yearly") as (_, served):
        deployment = prefect.get(f"/deployments/name/{served['deployment']}").json()

        def trigger():
            path = f"/deployments/{deployment['id']}/create_flow_run"
            run_id = prefect.post(path, json={"state": {"type": "SCHEDULED"}}).json()["id"]
            return lambda: prefect.get(f"/flow_runs/{run_id}").json()["state_type"]

        first = trigger()
        wait_for(lambda: first() == "RUNNING", pause=0.5)
        second = trigger()
        wait_for(lambda: second() == "CANCELLED", pause=0.5)
        git_server.is_open.set()
        wait_for(lambda: first() == "COMPLETED", pause=0.5)


@pytest.mark.parametrize(
    "cron", ["", "daily", "* * * *", "61 * * * *", "0 0 31 2 *", "* * * * * *"]
)
def test_a_wrong_cron_expression_is_named(cli, cron):
    assert f"--cron: {cron!r}" in cli("schedule", "--cron", cron, status=2).err


def test_discover_needs_a_saved_search(cli, tmp_path):
    cli("build", *make_repositories(tmp_path, 1))
    for command in (["schedule", "--cron", "@daily"], ["refresh"]):
        assert "Run `classmill discover`" in cli(*command, "--discover", status=2).err


def test_the_date_that_is_announced_is_prefects(monkeypatch):
    """A day of the month with a step, beside a weekday: either will do."""
    monkeypatch.setattr(timetables, "now", lambda: datetime(2026, 12, 26))
    assert timetables.parse_cron("0 3 */2 * 1")[1] == datetime(2026, 12, 27, 3)
