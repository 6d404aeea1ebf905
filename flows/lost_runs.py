"""End the flow runs whose processes could not, as they were killed or had lost the server."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from classmill.core.guards import Guard
from classmill.flows.server import Server
from classmill.flows.server_state import ServerState, living, process_identity
from classmill.store.journal import digest


def _folder() -> Path:
    from prefect.settings import get_current_settings

    return ServerState(Path(get_current_settings().home)).folder


def _prefix(server: Server) -> str:
    """What the files of this server's runs start with. Our own has another port each time."""
    return f"run-{'own' if server.secret else digest(server.api_url)}-"


class RunRecord:
    """A file that outlives this process, unless the server has the run's last state."""

    def __init__(self, server: Server, flow_run_id: str) -> None:
        self.flow_run_id = flow_run_id
        self._path: Path | None = None
        self._guard: Guard | None = None
        with suppress(OSError):  # a home that cannot be written costs only this
            self._path = _folder() / f"{_prefix(server)}{flow_run_id}.json"
            self._path.write_text(json.dumps(process_identity(os.getpid())))
            if server.secret is None:  # ours looks for itself
                environment = os.environ | {"PREFECT_API_URL": server.api_url}
                self._guard = Guard(sys.executable, "-P", "-m", __name__, env=environment)

    def close(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
        self._dismiss()

    def leave(self, outcome: Any) -> None:
        """Save how this run ended, for the next run that reaches the server to report."""
        is_state = hasattr(outcome, "is_final")
        if self._path and self._path.exists():
            ending = {"type": outcome.type, "name": outcome.name} if is_state else {}
            self._path.write_text(json.dumps({"ending": ending}))
        self._dismiss()

    def _dismiss(self) -> None:
        if self._guard:
            self._guard.close()


def close_lost_runs(server: Server) -> None:
    from prefect.client.orchestration import SyncPrefectClient, get_client

    with suppress(Exception):  # then the next run tries again
        for path in _folder().glob(f"{_prefix(server)}*.json"):
            if not living(path):
                own = (
                    SyncPrefectClient(server.api_url, auth_string=server.secret)
                    if server.secret
                    else get_client(sync_client=True)
                )
                with own as client:
                    run_id = path.stem.removeprefix(_prefix(server))
                    _end(client, run_id, json.loads(path.read_bytes()).get("ending"))
                path.unlink(missing_ok=True)


def _end(client: Any, flow_run_id: str, ending: dict[str, str] | None) -> None:
    crashed = {"type": "CRASHED", "name": "Crashed", "message": "Its process ended first"}
    unfinished = {"type": {"any_": ["PENDING", "RUNNING"]}}
    ids = {"any_": [flow_run_id]}
    for table, own in (("task_runs", {"flow_run_id": ids}), ("flow_runs", {"id": ids})):
        query = {table: own | {"state": unfinished}}
        for run in client.request("POST", f"/{table}/filter", json=query).json():
            change = {"state": ending or crashed, "force": True}
            client.request("POST", f"/{table}/{run['id']}/set_state", json=change)


if __name__ == "__main__":
    time.sleep(1)  # for the killed process to be gone
    close_lost_runs(Server(os.environ["PREFECT_API_URL"]))
