"""Check every row of a build of real packages against independent oracles."""

import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import classmill
from perf import oracles
from perf.measuring import Report, build
from perf.real_code import fresh_folder, packages, read_files

# Each module is run in a child of its own. The packages are trusted: there is no sandbox here.
_IMPORTER = """
import importlib.util, os, signal, sys
for name in sys.argv[1:]:
    if os.fork() == 0:
        signal.alarm(20)
        report = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        try:
            spec = importlib.util.spec_from_file_location(name, name + ".py")
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
            print(name, "ok", file=report, flush=True)
        except BaseException as error:
            print(name, ascii(error)[:100], file=report, flush=True)
        os._exit(0)
    os.wait()
"""


def _import_failures(rows: list[dict[str, Any]]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        by_name = {f"m{row['class_id']}": row for row in rows}
        for name, row in by_name.items():
            Path(folder, f"{name}.py").write_text(oracles.module_of(row), "utf-8")
        output = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _IMPORTER, *by_name],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    said = dict(line.split(" ", 1) for line in output.splitlines())
    return [
        f"{row['class_name']}: {said.get(n)}" for n, row in by_name.items() if said.get(n) != "ok"
    ]


def _check(folder: Path, store: Path) -> tuple[Counter[str], list[str]]:
    found = classmill.connect(store).sql(
        f"FROM all_classes WHERE repository_name = 'local:packages/{folder.name}'"
    )
    rows = [dict(zip(found.columns, values, strict=True)) for values in found.fetchall()]
    by_path = defaultdict(list)
    for row in rows:
        by_path[row["file_path"]].append(row)
    counts, problems = Counter(rows=len(rows)), []
    for path, data in read_files(folder).items():
        try:
            counts["ast.walk"] += len(oracles.class_nodes(oracles.parse(data)))
            problems += [
                f"wrong {fault} in {path}" for fault in oracles.faults(data, by_path[path])
            ]
        except (SyntaxError, ValueError, RecursionError):
            # Run this on Python 3.14 to have the oracles read newer syntax too.
            counts["beyond the oracles"] += len(by_path.pop(path, ()))
    checked = [row for own in by_path.values() for row in own]
    resolved = [row for row in checked if row["dependency_level"] != "unresolved"]
    for row in resolved:
        if names := oracles.undefined_names(row):
            problems.append(f"undefined {names[0]} in {row['class_name']}")
    runnable = [row for row in resolved if row["dependency_level"] in ("builtins", "stdlib")]
    problems += [f"import of {failure}" for failure in _import_failures(runnable)]
    counts.update(resolved=len(resolved), runnable=len(runnable))
    return counts, problems


def main() -> None:
    folders, store = packages(), fresh_folder("exactness")
    summary = build(store, *folders).summary
    counts: Counter[str] = Counter()
    problems: list[str] = []
    with ProcessPoolExecutor() as processes:
        for more, found in processes.map(_check, folders, [store] * len(folders)):
            counts.update(more)
            problems += found
    (store / "problems.txt").write_text("\n".join(problems), "utf-8")
    kinds = Counter(problem.split()[0] for problem in problems)
    print(f"{summary['classes']:,} production classes; {dict(counts)}; see {store}/problems.txt")

    report, connection = Report(), classmill.connect(store)
    report.at_least("Production classes", summary["classes"], 20_000)
    difference = counts["rows"] - counts["beyond the oracles"] - counts["ast.walk"]
    report.at_most("Difference from the count by ast.walk", abs(difference), 0)
    report.at_most("Wrong sources and skeletons", kinds["wrong"], 0)
    shares = {}
    for table in ("classes", "all_classes"):
        share = f"SELECT 100 * avg((dependency_level = 'unresolved')::INT) FROM {table}"
        shares[table] = connection.sql(share).fetchall()[0][0]
    report.at_most("% of them unresolved", shares["classes"], 5)
    print(f"With test, vendored and generated classes: {shares['all_classes']:.2f}%")
    clean = 100 - 100 * kinds["undefined"] / counts["resolved"]
    report.at_least("% of the others with no undefined name", clean, 99)
    imported = 100 - 100 * kinds["import"] / counts["runnable"]
    report.at_least("% of builtins and stdlib modules that import", imported, 99)
    report.finish()


if __name__ == "__main__":
    main()
