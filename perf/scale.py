"""A build, a refresh and a query at OpenClassGen's scale: `python -m perf.scale [REPOSITORIES]`."""

import gc
import itertools
import random
import subprocess
import sys
import time
from pathlib import Path

from classmill.extract.file import extract_file
from classmill.extract.measure import measure as measure_repository
from classmill.extract.records import FileFacts
from perf.measuring import CLASSMILL, Cost, Report, build, measure, median_walls
from perf.real_code import fresh_folder, packages, read_files

_CLASSES_PER_REPOSITORY = 325_000 / 3_000
_GROUPED = "SELECT doc_tier, count(*) FROM classes GROUP BY ALL"

Files = dict[str, bytes]


def _commit(repository: Path, files: Files, is_first: bool) -> None:
    script = [
        b"commit refs/heads/main\ncommitter A <a@example.invalid> %d +0000\ndata 0\n" % time.time()
    ]
    script += [] if is_first else [b"from refs/heads/main^0\n"]
    for path, data in files.items():
        script.append(b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data))
    command = [
        "git",
        "-C",
        str(repository),
        "-c",
        "fastimport.unpackLimit=0",
        "fast-import",
        "--quiet",
    ]
    subprocess.run(command, input=b"".join(script), check=True)


def _deal_files(count: int) -> list[Files]:
    """Runs of neighbouring real files, so that imports resolve. Files without a class stay in."""
    real = []
    for folder in packages():
        for path, data in read_files(folder).items():
            facts = extract_file(path, data)
            if isinstance(facts, FileFacts):
                real.append((f"{folder.name}/{path}", data, len(facts.classes)))
    supply, repositories, classes = itertools.cycle(real), [], 0
    for number in range(count):
        files: Files = {}
        while not files or classes < (number + 1) * _CLASSES_PER_REPOSITORY:
            path, data, found = next(supply)
            files[path] = data + b"\n# Copy %d\n" % number
            classes += found
        repositories.append(files)
    random.Random(0).shuffle(repositories)
    return repositories


def _extraction_cpu(repositories: list[Files]) -> float:
    """In one process, on files in memory, collecting garbage as the parser processes do."""
    gc.collect()
    gc.freeze()
    gc.disable()
    started = time.process_time()
    for files in repositories:
        measure_repository("owner/name", [extract_file(*file) for file in files.items()])
        gc.collect()
    gc.enable()
    return time.process_time() - started


def main(count: int = 3_000) -> None:
    root, contents = fresh_folder("scale"), _deal_files(count)
    paths = [root / "repositories" / f"r{number:04}" for number in range(count)]
    for path, files in zip(paths, contents, strict=True):
        init = ["git", "init", "--quiet", "--bare", "--template=", "--initial-branch=main"]
        subprocess.run([*init, str(path)], check=True)
        _commit(path, files, is_first=True)
    extraction = _extraction_cpu(contents)

    def build_first(number: int) -> Cost:
        (root / "list.txt").write_text("\n".join(map(str, paths[:number])))
        return build(root / f"store-{number}", "--list", root / "list.txt")

    build_first(2)  # makes Prefect's database
    tiny, tenth, whole = build_first(1), build_first(count // 10), build_first(count)
    store = root / f"store-{count}"
    for path in random.Random(1).sample(paths, count // 100):
        _commit(path, {"added.py": b"class Added:\n    pass\n"}, is_first=False)
    refresh = measure(CLASSMILL, "refresh", "--store", store, "--json")
    assert refresh.summary["changed"] == count // 100
    small, large = median_walls(
        *([CLASSMILL, "sql", _GROUPED, "--store", one] for one in (root / "store-1", store))
    )

    print(
        f"{count:,} repositories, {whole.summary['all_classes']:,} classes\n"
        f"Extraction {extraction:.0f} s of CPU\n"
        f"Build {whole.cpu:.0f} s of CPU in {whole.wall:.0f} s; "
        f"a tenth {tenth.wall:.0f} s; one repository {tiny.wall:.1f} s\n"
        f"Refresh {refresh.wall:.1f} s; grouped count {large:.2f} s, on a tiny store {small:.2f} s"
    )
    report = Report()
    report.at_most("Build CPU / extraction CPU", whole.cpu / extraction, 1.75)
    report.at_most("Peak GiB, all processes", whole.peak_mib / 1024, 3)
    report.at_most(
        "Refresh with 1% changed, % of the build's time", 100 * refresh.wall / whole.wall, 10
    )
    report.at_most("Grouped count / the same on a tiny store", large / small, 2)
    report.at_most("Time per repository / that of a tenth", whole.wall / tenth.wall / 10, 1)
    beyond = (whole.wall - tiny.wall) / (tenth.wall - tiny.wall) / 10
    print(f"The same, less the time of a one-repository build: {beyond:.2f}")
    report.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
