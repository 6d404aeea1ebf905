"""The cost of a whole build on real code, beside `ast.parse` and radon, and how it scales."""

import ast
import time
import warnings
from collections import defaultdict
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


def _best_of_each(builds: dict[str, list[object]], files: dict[str, bytes]) -> dict[str, Cost]:
    """The builds and `ast.parse` take turns, so that a change in load hits them alike."""
    costs: dict[str, list[Cost]] = defaultdict(list)
    for _ in range(_RUNS):
        seconds = cpu_of(ast.parse, files.values())
        costs["ast.parse"].append(Cost(seconds, seconds, 0, ""))
        for label, arguments in builds.items():
            costs[label].append(build(fresh_folder("store"), *arguments))
    for label, runs in costs.items():
        print(f"{label}:", "; ".join(f"{run.wall:.1f} s, {run.cpu:.1f} of CPU" for run in runs))
    return {
        label: runs[0]._replace(wall=min(r.wall for r in runs), cpu=min(r.cpu for r in runs))
        for label, runs in costs.items()
    }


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
    one_file = write_files(fresh_folder("tiny"), {"m.py": b"class A: pass\n"})
    part = read_files(max(folders, key=lambda folder: len(read_files(folder))))
    copies = [write_files(fresh_folder(f"copies/{number}"), part) for number in range(10)]
    layouts = {
        f"{len(folders)} repositories": folders,
        "one repository": [write_files(fresh_folder("together"), files)],
    }
    builds: dict[str, list[object]] = {"one file": [one_file, "--workers", 1]}
    for label, sources in layouts.items():
        builds[f"{label}, one worker"] = [*sources, "--workers", 1]
        builds[f"{label}, two workers"] = [*sources, "--workers", 2]
    builds["one copy"] = [copies[0], "--workers", 2]
    builds["ten copies"] = [*copies, "--workers", 2]

    best, cpus = _best_of_each(builds, files), {}
    tiny = best["one file"]
    for label in layouts:
        one, two = best[f"{label}, one worker"], best[f"{label}, two workers"]
        cpus[label] = two.cpu - tiny.cpu
        report.at_most(f"CPU / ast.parse, {label}", cpus[label] / best["ast.parse"].cpu, 5)
        sooner = (one.wall - tiny.wall) / (two.wall - tiny.wall)
        report.at_least(f"One worker / two workers, {label}", sooner, 1.7)
    small, large = (best[label].cpu - tiny.cpu for label in ("one copy", "ten copies"))
    report.at_most("Ten times the input", large / small, 11)
    return cpus


def main() -> None:
    (folders, files, lines), report = _inputs(), Report()
    texts = [data.decode(errors="replace") for data in files.values()]
    each = [cpu_of(analyze, [text]) + cpu_of(cc_visit, [text]) for text in texts]
    # A few files take radon minutes, which flatters us.
    radon, capped = sum(each), sum(min(seconds, _MOST_RADON_SECONDS) for seconds in each)
    print(f"{lines:,} lines in {len(files):,} files: radon {radon:.1f} s")
    for label, cpu in _scaling(report, folders, files).items():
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
