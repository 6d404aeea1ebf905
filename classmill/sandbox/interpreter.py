"""A Python on this machine, and the files that a sandbox needs in order to run it."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from classmill.core.errors import UsageError

OLDEST = (3, 8)
_ASK = "import json, sys; print(json.dumps([sys.version_info[:2], sys.executable, sys.prefix, "
_ASK += "sys.base_prefix]))"
# Not the whole prefix, which may be somebody's home or project.
_PARTS = ("bin", "lib", "lib64", "include", "share", "nltk_data", "pyvenv.cfg")
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")


class Mount(NamedTuple):
    source: str
    target: str
    is_writable: bool = False


class Interpreter(NamedTuple):
    executable: str
    mounts: list[Mount]  # a later one may cover a part of an earlier one
    has_network: bool = False  # only for what the user asks to be fetched from an address


def find_interpreter(name: str) -> Interpreter:
    """`name` is a program, or the folder of an environment."""
    given = Path(name).expanduser()
    program = shutil.which(given / "bin/python" if given.is_dir() else given)
    try:
        if program is None:
            raise OSError("there is no such program")
        command = [os.path.abspath(program), "-I", "-S", "-c", _ASK]  # packages' hooks stay off
        asked = subprocess.run(command, capture_output=True, timeout=60, check=True)
        version, executable, *prefixes = json.loads(asked.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.SubprocessError) as error:
        cause = error if isinstance(error, OSError) else "it does not answer as Python 3 does"
        raise UsageError(f"--python: cannot run {name}: {cause}.") from None
    if tuple(version) < OLDEST:
        raise UsageError(f"--python: {name} is older than Python {OLDEST[0]}.{OLDEST[1]}.")
    link = Path(executable)
    if (link.parent.parent / "pyvenv.cfg").exists():
        prefixes.append(link.parent.parent)
    while link.is_symlink():  # each step to the real program must exist in the sandbox too
        link = Path(os.path.normpath(link.parent / link.readlink()))
        prefixes.append(link.parent.parent)
    own = {Path(prefix, part) for prefix in prefixes for part in _PARTS}
    outside = (path for path in own if not any(map(path.is_relative_to, _SYSTEM)))
    paths = [*_SYSTEM, *sorted(map(str, outside))]
    return Interpreter(executable, [Mount(path, path) for path in paths if os.path.exists(path)])
