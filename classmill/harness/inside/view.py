"""A private, writable copy of a project's tree, which is put back as it was after each job."""

from __future__ import annotations

import os
import shutil
import stat


def _state(own: os.stat_result) -> tuple[int, ...]:
    """No job can set a file's `ctime` back."""
    return own.st_mode, own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns


def _scan(folder: str, found: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """Each folder comes before what it holds."""
    for entry in list(os.scandir(folder)):
        own = entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(own.st_mode):
            found[entry.path] = (own.st_mode,)
            _scan(entry.path, found)
        else:
            found[entry.path] = _state(own)
    return found


class View:
    def __init__(self, source: str, path: str) -> None:
        self._source, self.path = source, path
        self._copy(path)
        self._expected = _scan(path, {path: (os.lstat(path).st_mode,)})

    def _copy(self, path: str) -> None:
        """With their times, by which bytecode is known to be current."""
        source = self._source + path[len(self.path) :]
        if os.path.isdir(source) and not os.path.islink(source):
            os.makedirs(path, exist_ok=True)
            for name in os.listdir(source):
                self._copy(os.path.join(path, name))
        elif os.path.islink(source) or os.path.isfile(source):
            shutil.copy2(source, path, follow_symlinks=False)

    def restore(self) -> None:
        root: dict[str, tuple[int, ...]] = {self.path: (os.lstat(self.path).st_mode,)}
        if not root.items() <= self._expected.items():
            raise OSError("the tree's own folder has been replaced")
        found = _scan(self.path, root)
        for path, own in found.items():
            if own != self._expected.get(path) and os.path.lexists(path):
                (shutil.rmtree if stat.S_ISDIR(own[0]) else os.unlink)(path)
        changed = [path for path, own in self._expected.items() if found.get(path) != own]
        for path in changed:
            if not os.path.lexists(path):
                self._copy(path)
                if len(self._expected[path]) > 1:
                    self._expected[path] = _state(os.lstat(path))
                else:
                    _scan(path, self._expected)
