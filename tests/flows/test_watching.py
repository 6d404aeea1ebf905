"""Losing the Prefect server costs the history of a run, and nothing else."""

import json
import signal
import subprocess
import threading

import httpx
import psutil
import pytest
from prefect.settings import get_current_settings, temporary_settings

from classmill.flows.server_state import ServerState
from tests.support.benchmarks import RIGHT, write_benchmark
from tests.support.http import LoopbackServer
from tests.support.machine import CLASSMILL, free_port, running, wait_for
from tests.support.repositories import make_repositories

GENERATE = "generate", "bench.json", "--model", "m"


class Gate(LoopbackServer):
    """Stands before the real server, and answers 503 from the request that `closes_at` names."""

    def __init__(self, api_url, closes_at):
        super().__init__()
        self._behind, self.closes_at, self._is_closed = (
            api_url.removesuffix("api/"),
            closes_at,
            False,
        )

    def answer(self, request):
        self._is_closed |= self.closes_at in request.path
        if self._is_closed:
            return 503, {"Retry-After": 0}, b"{}"
        address = f"{self._behind}{request.path[1:]}?{request.query}"
        reply = httpx.request(
            request.method, address, content=request.body, headers=dict(request.headers), timeout=60
        )
        return reply.status_code, {"Content-Type": "application/json"}, reply.content


@pytest.mark.parametrize("closes_at", ["/health", "/flow_runs", "/artifacts", None])
def test_a_server_that_fails_costs_one_warning(cli, prefect, tmp_path, closes_at):
    with Gate(str(prefect.base_url), closes_at) as gate:
        address = gate.url if closes_at else f"http://127.0.0.1:{free_port()}"
        with temporary_settings({"api.url": f"{address}/api"}):
            result = cli("build", *make_repositories(tmp_path, 2), "--json")
    assert json.loads(result.out)["classes"] == 6
    assert result.err.count("Warning") == 1 and "Traceback" not in result.err


@pytest.fixture
def held(endpoint):
    """The reply comes once this is set."""
    write_benchmark()
    endpoint.reply = lambda *_: release.wait(120) and RIGHT
    yield (release := threading.Event())
    release.set()


@pytest.mark.slow
def test_a_killed_server_costs_seconds(endpoint, held, own_prefect_home):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running([*CLASSMILL, *GENERATE, "--json"], **pipes) as process:
        wait_for(lambda: list(own_prefect_home.glob("classmill/*/run-*.json")))
        psutil.Process(ServerState(own_prefect_home).server()["pid"]).kill()
        held.set()
        out, err = process.communicate(timeout=30)
    assert json.loads(out)["complete"] and process.returncode == 0
    assert err.decode().count("Warning") == 1 and b"Traceback" not in err


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_does_not_stay_running(prefect, held, own_prefect_home, monkeypatch, number):
    monkeypatch.setenv("PREFECT_API_URL", str(prefect.base_url))
    secret = get_current_settings().api.auth_string.get_secret_value()
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", secret)
    with running([*CLASSMILL, *GENERATE]) as process:
        (record,) = wait_for(lambda: list(own_prefect_home.glob("classmill/*/run-*.json")))
        wait_for(lambda: number == signal.SIGTERM or process.children())
        process.send_signal(number)
        assert process.wait(30) in (143, -signal.SIGKILL)
        wait_for(lambda: not record.exists(), 60)
    assert prefect.get(f"/flow_runs/{record.stem[-36:]}").json()["state_type"] == "CRASHED"
