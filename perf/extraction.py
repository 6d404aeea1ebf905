"""The cost of a whole build on real code, beside `ast.parse` and radon, and how it scales."""

import ast
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from radon.complexity import cc_visit
from radon.raw import analyze

from classmill import extract_classes
from perf.measuring import Cost, Report, build, running_server
from perf.real_code import fresh_folder, packages, read_files, write_files

_MIN_LINES = 1_200_000
_RUNS = 3
_MOST_RADON_SECONDS = 2


def cpu_of(function: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        for one in inputs:
            with suppress(SyntaxError, ValueError, RecursionError):
                function(one)
    return time.process_time() - started


def _best_build(sources: list[Path], workers: int) -> Cost:
    costs = [build(fresh_folder("store"), *sources, "--workers", workers) for _ in range(_RUNS)]
    return costs[0]._replace(wall=min(c.wall for c in costs), cpu=min(c.cpu for c in costs))


def _class_with(methods: int) -> str:
    method = "    def m{0}(self, x):\n        self.f{0} = x or LIMIT\n        return self.m{1}(x)\n"
    return "LIMIT = 1\nclass A:\n" + "".join(method.format(n, n + 1) for n in range(methods))


def _growth(function: Callable[[str], object]) -> float:
    """Ten small classes take as long as the large one, so both see as much of any other load."""
    few, many = [_class_with(1_000)] * 10, [_class_with(10_000)]
    rounds = [(cpu_of(function, few), cpu_of(function, many)) for _ in range(5)]
    small, large = map(min, zip(*rounds, strict=True))
    return 10 * large / small


def _inputs() -> tuple[list[Path], dict[str, bytes], int]:
    folders, files, lines = [], {}, 0
    for folder in reversed(packages()):
        if lines < _MIN_LINES:
            folders.append(folder)
            own = read_files(folder)
            files |= {f"{folder.name}/{path}": data for path, data in own.items()}
            lines += sum(data.count(b"\n") for data in own.values())
    return folders, files, lines


def _scaling(report: Report, folders: list[Path], files: dict[str, bytes]) -> dict[str, float]:
    """Reports how builds scale, and returns their CPU time beyond that of a one-file build."""
    tiny = _best_build([write_files(fresh_folder("tiny"), {"m.py": b"class A: pass\n"})], 1)
    print(f"One file: {tiny.wall:.1f} s, {tiny.cpu:.1f} s of CPU")
    together, cpus = write_files(fresh_folder("together"), files), {}
    for label, sources in (f"{len(folders)} repositories", folders), ("one repository", [together]):
        one, two = _best_build(sources, 1), _best_build(sources, 2)
        cpus[label] = two.cpu - tiny.cpu
        print(f"{label}: one worker {one.wall:.1f} s; two {two.wall:.1f} s, {two.cpu:.1f} s of CPU")
        sooner = (one.wall - tiny.wall) / (two.wall - tiny.wall)
        report.at_least(f"One worker / two workers, {label}", sooner, 1.7)

    part = read_files(max(folders, key=lambda folder: len(read_files(folder))))
    copies = [write_files(fresh_folder(f"copies/{number}"), part) for number in range(10)]
    small, large = _best_build(copies[:1], 2), build(fresh_folder("store"), *copies, "--workers", 2)
    report.at_most("Ten times the input", (large.cpu - tiny.cpu) / (small.cpu - tiny.cpu), 11)
    return cpus


def main() -> None:
    (folders, files, lines), report = _inputs(), Report()
    parse = min(cpu_of(ast.parse, files.values()) for _ in range(_RUNS))
    texts = [data.decode(errors="replace") for data in files.values()]
    each = [cpu_of(analyze, [text]) + cpu_of(cc_visit, [text]) for text in texts]
    # A few files take radon minutes, which flatters us.
    radon, capped = sum(each), sum(min(seconds, _MOST_RADON_SECONDS) for seconds in each)
    print(f"{lines:,} lines in {len(files):,} files: ast.parse {parse:.1f} s, radon {radon:.1f} s")
    for label, cpu in _scaling(report, folders, files).items():
        report.at_most(f"CPU / ast.parse, {label}", cpu / parse, 5)
        report.at_least(f"radon / CPU, {label}", radon / cpu, 3.5)
        print(f"With at most {_MOST_RADON_SECONDS} s of radon for a file: {capped / cpu:.2f}")
    report.at_most("Ten times the methods", _growth(extract_classes), 11)
    print(f"The same for ast.parse alone: {_growth(ast.parse):.2f}")
    # A build starts its server while it parses, so on two cores that start is not a fixed cost.
    print("With a Prefect server that is running already:")
    with running_server():
        _scaling(report, folders, files)
    report.finish()


if __name__ == "__main__":
    main()
