"""Run git through GitPython so that it never prompts, never hangs and never leaks a token."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError, TransientSourceError
from classmill.core.guards import tether
from classmill.sources.spec import Source, redact

# Without this, GitPython fails on import where git is missing, before we can say so.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

from git import Git, GitCommandNotFound

_PERMANENT = re.compile(
    r"not found|does not (?:exist|appear)|authentication failed|could not read (?:username|pass)"
    r"|denied|not exported|couldn't find remote ref|not our ref|unadvertised object"
    r"|returned error: 4(?!08|29)|host key verification|not allowed|is this a git repository",
    re.I,
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_NO_REPLACE_OBJECTS": "1",
}


class GitCommand:
    def __init__(
        self, directory: Path, remote: Source | None, timeout: float, cancellation: Cancellation
    ) -> None:
        self.directory = directory
        self.remote = remote
        self.timeout = timeout
        self.cancellation = cancellation
        # A local repository's own settings could name a remote helper, so it gets no transport.
        protocols = "https:http:ssh:git:file" if remote else "none"
        self.environment = {**_NO_PROMPTS, "GIT_ALLOW_PROTOCOL": protocols}
        if remote and remote.url_with_secret:
            # In the environment, unlike in an argument, other users cannot read the token.
            index = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
            self.environment |= {
                "GIT_CONFIG_COUNT": str(index + 1),
                f"GIT_CONFIG_KEY_{index}": f"url.{remote.url_with_secret}.insteadOf",
                f"GIT_CONFIG_VALUE_{index}": remote.url,
            }

    def forget_credentials(self) -> None:
        """A token may stand in any of git's settings, or in a file of the home folder."""
        self.environment |= dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(self.directory))
        self.environment |= dict.fromkeys(
            ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "NETRC"), os.devnull
        )
        self.environment |= {"GIT_CONFIG_COUNT": "0", "GIT_CONFIG_PARAMETERS": ""}
        self.environment["GIT_ALLOW_PROTOCOL"] = "https:http:git"

    def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes:
        self.cancellation.check()
        command = [Git.GIT_PYTHON_GIT_EXECUTABLE or "git", f"--git-dir={self.directory}"]
        try:
            # A session of its own has no terminal, so ssh cannot ask for a password either.
            handle = Git().execute(
                [*command, *arguments],
                istream=subprocess.PIPE,
                as_process=True,
                env=self.environment,
                start_new_session=True,
            )
        except GitCommandNotFound:
            raise SourceError("git is not installed, or not on PATH.") from None
        assert handle.proc is not None
        process: subprocess.Popen[bytes] = handle.proc
        stopping = self.cancellation.stopping(lambda: _kill(process))
        with process, contextlib.closing(tether(process)), stopping:
            try:
                output, errors = process.communicate(stdin, self.timeout)
            except subprocess.TimeoutExpired:
                message = f"git took more than {self.timeout:g} s. Raise fetch_timeout to wait."
                raise SourceError(message) from None
            finally:
                if process.returncode is None:
                    _kill(process)
        if process.returncode:
            raise self._error(errors.decode(errors="replace"))
        return output

    def _error(self, message: str) -> SourceError:
        message = redact(" ".join(message.split()))
        if self.remote and self.remote.url_with_secret:
            parts = urlsplit(self.remote.url_with_secret)
            if secret := parts.password or parts.username:
                message = message.replace(secret, "***").replace(unquote(secret), "***")
        is_transient = self.remote is not None and not _PERMANENT.search(message)
        kind = TransientSourceError if is_transient else SourceError
        return kind(f"git: {message[:1000] or 'failed without a message'}")


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
