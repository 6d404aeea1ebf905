"""A run that compiles a project's tests leaves nothing else behind."""

import pytest

from classmill.environments.leftovers import keeping_only_bytecode
from tests.support.repositories import write_files


def test_only_the_bytecode_of_earlier_files_stays(tmp_path):
    folder, outside = tmp_path / "tree", tmp_path / "outside"
    earlier = ["pkg/own.py", "data/old.txt"]
    bytecode = ["pkg/__pycache__/own.cpython-311.pyc", "pkg/__pycache__/own.cpython-311-pytest.pyc"]
    others = [".hypothesis/constants/0a", "data/new.txt", "new/__pycache__/own.cpython-311.pyc"]
    others += ["pkg/made.py", "pkg/__pycache__/made.cpython-311.pyc", "pkg/__pycache__/own.nbi"]
    write_files(folder, dict.fromkeys(earlier, ""))
    write_files(outside, {"kept": ""})

    def interrupted():
        with keeping_only_bytecode(folder):
            write_files(folder, dict.fromkeys(bytecode + others, ""))
            (folder / "link").symlink_to(outside)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    left = {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
    assert left == {*earlier, *bytecode, "pkg", "data", "pkg/__pycache__"}
    assert (outside / "kept").exists()
