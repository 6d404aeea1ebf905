"""`classmill ui`."""

import os
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from classmill.cli import options, output
from classmill.core.errors import ClassmillError

if TYPE_CHECKING:
    from classmill.flows.server import Server


def end_cleanly_on_sigterm() -> None:
    def unless_an_exit(error: "sys.UnraisableHookArgs") -> None:
        """Python ignores an exit that interrupts a finalizer, so the signal is sent again."""
        if error.exc_type is SystemExit:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGTERM)).start()
        else:
            sys.__unraisablehook__(error)

    sys.unraisablehook = unless_an_exit
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def say_how_to_sign_in(server: "Server") -> None:
    """The secret is shown only on a terminal, as others may read a log."""
    from classmill.flows.server_state import sign_in_link

    if server.state and server.secret:
        link = sign_in_link(server.ui_url, server.secret)
        output.note(f"To sign in, open {link if sys.stderr.isatty() else server.state.sign_in}")


def ui(
    port: Annotated[
        int | None, Option(min=1, max=65535, metavar="N", help="Default: 4200, or any free port.")
    ] = None,
    browser: Annotated[bool, Option(help="Open it in a web browser.")] = True,
    _store: options.StoreOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Open the Prefect UI, which shows every run of this user, whatever its store."""
    import webbrowser

    from classmill.flows.server import prefect_server

    end_cleanly_on_sigterm()
    with prefect_server(port, prefer_usual_port=True) as server:
        server.wait_until_ready()
        if port is not None and not server.ui_url.endswith(f":{port}"):
            output.note(f"A Prefect server is in use already, so --port {port} is not needed.")
        if as_json:
            output.print_json({"ui": server.ui_url})
        else:
            print(f"The Prefect UI is at {server.ui_url}", flush=True)
        say_how_to_sign_in(server)
        if browser:
            webbrowser.open(
                server.state.sign_in.absolute().as_uri() if server.state else server.ui_url
            )
        if server.state is not None:
            output.note("Press Ctrl-C to stop.")
            while server.is_running():
                time.sleep(1)
            raise ClassmillError(f"The Prefect server stopped. See {server.state.log}.")
