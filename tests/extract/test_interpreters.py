import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.commands import run_process, tables
from tests.support.machine import ROOT, missing
from tests.support.programs import random_module
from tests.support.repositories import write_files

NEWER = """\
type Pair[T] = tuple[T, T]
class A[T: (int, str), *Ts = *tuple[int], **P = ...](Base[T]):
    def f[U](self, d: Pair[U], /, *rest: *Ts):
        try:
            é = f"{d["k"]!r:{"é"}>{self.width}} {
                d if rest else 0  # why
            }" 'tail' f'{d=}'
        except* KeyError, OSError:
            return_ = t"{self.x:>3} {f"{é}"}"
"""


@pytest.mark.slow
def test_python_3_11_and_3_14_give_identical_rows(tmp_path, prefect):
    other = "python3.11" if sys.version_info >= (3, 14) else "python3.14"
    interpreter = shutil.which(other) or missing(f"{other} on PATH (see `make tools`)")
    library = subprocess.check_output(
        [interpreter, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"], text=True
    )
    files = {f"random/m{seed}.py": random_module(seed).encode() for seed in range(100)}
    files |= {"newer.py": NEWER, "old.py": "print 'x'", "wrong.py": "class A[]: f'{'"}
    for name, root in ("ours", sysconfig.get_path("stdlib")), ("theirs", library.strip()):
        paths = [*Path(root).glob("[a-d]*.py"), *Path(root).glob("[at]*/*.py")]
        paths = [path for path in paths if path.parent.name != "test"]
        files |= {f"{name}/{path.relative_to(root)}": path.read_bytes() for path in paths}
    folder = write_files(tmp_path / "code", files)

    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--python", interpreter, "other"], check=True)
    install = [
        uv,
        "pip",
        "install",
        "--quiet",
        "--python",
        "other",
        "-c",
        ROOT / "requirements.txt",
    ]
    subprocess.run([*install, ROOT], check=True)
    for python, store in (sys.executable, "a"), (tmp_path / "other/bin/python", "b"):
        run_process(
            "build", folder, "--radon", "--store", store, command=[python, "-m", "classmill"]
        )

    rows = tables("a")
    assert rows == tables("b")
    assert len(rows["all_classes"]) > 1000
    assert [row[1] for row in rows["skipped_files"]] == ["old.py", "wrong.py"]
