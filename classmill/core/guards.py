"""Clean up after a process that is killed, and so cannot do that itself."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress

# A shell costs nothing while it waits, and acts however busy our children are.
_WHEN_THE_PIPE_CLOSES = 'read -r _; "$@"'


class Guard:
    """Runs the command if this process ends before `close`.

    Given `lifeline`, the reading end of a pipe, it watches the process that has the other end.
    """

    def __init__(
        self, *command: str, env: Mapping[str, str] | None = None, lifeline: int = subprocess.PIPE
    ) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        with suppress(OSError):  # as where there is no shell
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _WHEN_THE_PIPE_CLOSES, "classmill-guard", *command],
                stdin=lifeline,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=env,
                start_new_session=True,  # a signal to our whole group must spare it
            )

    def close(self) -> None:
        if self._shell is not None:
            with self._shell:
                self._shell.kill()


def tether(leader: subprocess.Popen[bytes]) -> Guard:
    """Make a child that leads a session end with this process, as will all that it has started."""
    return Guard("kill", "-9", f"-{leader.pid}")
