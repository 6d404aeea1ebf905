"""The packages in packages.txt: their code and licences, downloaded once into `perf/.work`."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from classmill.core.cancellation import Cancellation
from classmill.core.settings import load_settings
from classmill.sources.lists import read_list
from classmill.sources.origins import open_origin
from classmill.sources.spec import parse_source

WORK = Path(__file__).with_name(".work")


def fresh_folder(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def write_files(folder: Path, files: Mapping[str, bytes]) -> Path:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def read_files(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*.py") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def packages() -> list[Path]:
    folders = []
    for entry in read_list(Path(__file__).with_name("packages.txt")):
        source = parse_source(entry.source)
        folder = WORK / "packages" / f"{source.name.removeprefix('pypi:')}-{source.ref}"
        if not folder.exists():
            with closing(open_origin(source, load_settings(), Cancellation())) as origin:
                snapshot = origin.read(origin.head())
            files = snapshot.files | snapshot.license_files
            folder.parent.mkdir(parents=True, exist_ok=True)
            write_files(fresh_folder("download"), files).rename(folder)
        folders.append(folder)
    return folders
