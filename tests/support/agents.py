"""An agent's changes to a workspace: as a patch, and as Harbor's verifier finds them."""

import difflib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

_SANDBOX = "bwrap --unshare-all --unshare-user --uid 1000 --proc /proc --dev /dev --tmpfs /tmp"


def diff(path, before, after):
    """None is a file that is not there."""
    sides = [(text or "").splitlines(keepends=True) for text in (before, after)]
    old = "/dev/null" if before is None else f"a/{path}"
    new = "/dev/null" if after is None else f"b/{path}"
    return "".join(difflib.unified_diff(*sides, old, new))


def verified(task, changes):
    """The reward from the task's own script, and what it printed. A `Path` is a link's target."""
    app, logs = Path("app").absolute(), Path("logs").absolute()
    for folder in (app, logs):
        shutil.rmtree(folder, ignore_errors=True)
    with tarfile.open(task / "environment/project.tar") as archive:
        archive.extractall(app, filter="data")
    for name, content in changes.items():
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).unlink(missing_ok=True)
        if isinstance(content, Path):
            (app / name).symlink_to(content)
        elif content is not None:
            (app / name).write_text(content)
    (logs / "verifier").mkdir(parents=True)
    (logs / "verifier/reward.json").write_text('{"reward": 1}')  # as an agent may leave it
    command = _SANDBOX.split()
    for folder in ("/usr", "/bin", "/lib", "/lib64", sys.prefix, sys.base_prefix):
        command += ["--ro-bind-try", folder, folder]
    for pair in {app: "/app", logs: "/logs", task.absolute() / "tests": "/tests"}.items():
        command += ["--bind", *pair]
    variables = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    done = subprocess.run(
        [*command, "/tests/test.sh"], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not (logs / "verifier/reward.json").exists()
    return int((logs / "verifier/reward.txt").read_text()), done.stdout
