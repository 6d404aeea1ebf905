"""What the tests need from this machine: programs, ports, processes and patience."""

import os
import shutil
import socket
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
CLASSMILL = [sys.executable, "-m", "classmill"]
# As the user set them, before each test clears the environment of such things.
OUTER_ENVIRONMENT = dict(os.environ)


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name) or missing(f"{name} on PATH (see `make tools`)")


def docker_host():
    """Only an engine that was named for the tests is used."""
    return OUTER_ENVIRONMENT.get("DOCKER_HOST") or missing(
        "DOCKER_HOST (see infra/start_docker.sh)"
    )


def tool(path):
    return (
        found if (found := ROOT / ".tools" / path).exists() else missing(f"{path} (`make tools`)")
    )


def reference_file(name):
    folder = OUTER_ENVIRONMENT.get("CLASSMILL_REFERENCE_DATA")
    if not folder:
        pytest.skip("needs the reference data: set CLASSMILL_REFERENCE_DATA")
    if not Path(folder, name).exists():
        pytest.fail(f"CLASSMILL_REFERENCE_DATA is set, but {folder} has no {name}")
    return Path(folder, name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


@contextmanager
def running(command, **options):
    """A process that ends with the block, as do those that it started."""
    process = psutil.Popen([str(word) for word in command], start_new_session=True, **options)
    try:
        yield process
    finally:
        family = [process]
        with suppress(psutil.Error):
            family += process.children(recursive=True)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        process.communicate()
