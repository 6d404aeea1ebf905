"""`classmill serve`."""

import secrets
import socket
from contextlib import closing
from dataclasses import replace
from ipaddress import ip_address
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output
from classmill.cli.ui import end_cleanly_on_sigterm
from classmill.core.errors import ClassmillError, UsageError
from classmill.core.settings import Settings

if TYPE_CHECKING:
    from classmill.adapters.orders import Judge

_GRACE_SECONDS = 10


def serve(
    settings: Annotated[flags.ScoringSettings, flags.DASK],
    benchmarks: Annotated[
        list[str], Argument(metavar="BENCHMARK...", help="Names in the store, or files.")
    ],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 is any free one.")] = 8765,
    queue: Annotated[
        int, Option(min=1, metavar="N", help="Most answers that wait. More get the status 429.")
    ] = 4096,
    allow_messages: Annotated[
        bool, Option("--allow-messages", help="Tell why answers fail. That can reveal tests.")
    ] = False,
    seed: Annotated[int, Option(metavar="N", help="For random and for string hashes.")] = 0,
    as_json: options.JsonOption = False,
) -> None:
    """Grade replies and patches over HTTP, for a Grader on another machine."""
    import uvicorn

    from classmill.adapters.desk import Desk, open_for_grading
    from classmill.scoring.trials import checked_seed
    from classmill.serving.app import app_for

    seed = checked_seed(seed)
    token = settings.token.strip() or secrets.token_urlsafe(24)
    if not (token.isascii() and token.isprintable()):
        raise UsageError("The setting token must be printable ASCII, as it is sent in a header.")
    opened = [open_for_grading(settings, name) for name in dict.fromkeys(benchmarks)]
    found = {one.name: one for _, one in opened}
    if len(found) < len(opened):
        raise UsageError("Two of those benchmarks have one name. Rename a file.")
    settings = replace(settings, store=opened[0][0].location)
    end_cleanly_on_sigterm()
    with _listening(host, port) as listener, closing(_judge(settings, seed)) as judge:
        desks = {name: Desk(one, judge, settings) for name, one in found.items()}
        app = app_for(desks, token, queue, allow_messages, output.note)
        _announce(listener, list(found), None if settings.token.strip() else token, as_json)
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            log_level="warning",
            server_header=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ClassmillError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    return listener


def _judge(settings: Settings, seed: int) -> "Judge":
    if settings.dask:
        from classmill.flows.grading import ClusterGrading

        return ClusterGrading(settings.dask, settings, seed)
    from classmill.adapters.grading import Grading
    from classmill.store.store import Store

    (grading := Grading(Store.at(settings), settings, seed)).require_a_sandbox()
    return grading


def _announce(listener: socket.socket, names: list[str], token: str | None, as_json: bool) -> None:
    """A token that the user has chosen stays out of the log."""
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    if as_json:
        output.print_json({"url": url, "token": token, "benchmarks": names})
    else:
        print(f"Serving {', '.join(names)} at {url}")
        print(f"The API is described at {url}/docs")
        print(f"Token: {token or 'as in the setting token'}", flush=True)
    if not ip_address(host).is_loopback:
        output.note("HTTP is not encrypted. Outside a private network, put a TLS proxy in front.")
