"""Remove what a run on the real code has written, as it could tell an answer about that code."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_BYTECODE = "__pycache__"


def _paths_in(folder: Path) -> set[Path]:
    """Every path under the folder. No link is followed."""
    return {Path(top, name) for top, inner, files in os.walk(folder) for name in (*inner, *files)}


@contextmanager
def keeping_only_bytecode(folder: Path) -> Iterator[None]:
    """Deletes all that the block adds but old files' bytecode. Hypothesis saves each literal."""
    before = _paths_in(folder)
    try:
        yield
    finally:
        for path in sorted(_paths_in(folder) - before):
            source = path.parent.with_name(f"{path.name.partition('.')[0]}.py")
            if path.is_symlink():
                path.unlink()
            elif path.is_dir():
                if path.name != _BYTECODE:
                    shutil.rmtree(path)
            elif not (path.match(f"{_BYTECODE}/*.pyc") and source in before):
                path.unlink(missing_ok=True)
