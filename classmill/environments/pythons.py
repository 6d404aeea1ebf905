"""Choose a Python that a project allows, among those that uv finds or can fetch."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from classmill.core.errors import SetupError

MINORS = range(8, 15)
_FETCH_SECONDS = 600


def supported_from(minor: int) -> datetime:
    """The date by which most packages work on that Python: half a year after its release."""
    return datetime(2012 + minor, 4, 1)


def _uv(*arguments: str) -> str:
    # uv sees only those of pyenv's Pythons that are switched on.
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/3.*/bin")
    path = os.pathsep.join([*map(str, sorted(pyenv)), os.environ.get("PATH", "")])
    return subprocess.run(
        [find_uv_bin(), "python", *arguments],
        env=os.environ | {"PATH": path},
        cwd="/",
        capture_output=True,
        text=True,
        timeout=_FETCH_SECONDS,
        check=True,
    ).stdout


@cache
def _installed() -> dict[str, str]:
    """The path of each installed Python, by its version."""
    listed = json.loads(_uv("list", "--only-installed", "--output-format", "json"))
    usable = (
        (one["version"], os.path.realpath(one["path"]))
        for one in listed
        if (one["implementation"], one["variant"]) == ("cpython", "default")
        and one["version"].replace(".", "").isdigit()
        and "/shims/" not in one["path"]
    )
    own = ".".join(map(str, sys.version_info[:3])), os.path.realpath(sys.executable)
    return dict([*usable, own])


def has_python(allowed: str) -> bool:
    return any(version in SpecifierSet(allowed) for version in _installed())


def choose_python(allowed: str, date: datetime | None, newest: int = MINORS[-1]) -> tuple[str, str]:
    """The version and path of the allowed Python that is nearest to what was usual at that date.

    One after the minor version `newest` is taken only if no other is allowed and installed.
    """
    usual = [minor for minor in MINORS if date and supported_from(minor) <= date]
    best = max(usual, default=MINORS[0]) if date else sys.version_info.minor
    by_merit = sorted(MINORS, key=lambda minor: (minor > newest, abs(minor - best), minor))
    specifiers = SpecifierSet(allowed)

    def found() -> tuple[str, str] | None:
        fitting = [one for one in _installed().items() if one[0] in specifiers]
        ranked = (one for minor in by_merit for one in fitting if one[0].startswith(f"3.{minor}."))
        return next(ranked, None)

    wanted = next((f"3.{minor}" for minor in by_merit if f"3.{minor}.99" in specifiers), None)
    if wanted and not found():
        with suppress(subprocess.SubprocessError):
            _uv("install", "--no-bin", wanted)
            _installed.cache_clear()
    if (python := found()) is None:
        advice = f"Run `uv python install {wanted}`" if wanted else "classmill runs 3.8 to 3.14"
        raise SetupError(f"it needs Python {allowed}, which is not installed. {advice}.")
    return python
