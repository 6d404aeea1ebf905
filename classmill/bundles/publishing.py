"""A bundle as the contents of a dataset on the Hub."""

import json
from pathlib import Path

from classmill.bundles import layout
from classmill.release.publishing import Contents


def contents_of(path: Path) -> Contents:
    """A tag never moves, so it says which bytes it is: new scores or a removal give another."""
    folder, index = layout.BundleFolder(path), (path / layout.CHECKSUMS).read_bytes()
    manifest = json.loads(folder.read(layout.MANIFEST))
    tag = f"{manifest['benchmark']}-{manifest['editions']}-{layout.checksum(index)[:8]}"
    files = {name: path / name for name in folder.sums}
    return Contents(tag, f"Bundle {tag}", layout.CHECKSUMS, index, files, _is_ours)


def _is_ours(path: str) -> bool:
    return path.startswith(layout.FOLDERS)
