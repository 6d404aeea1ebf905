"""How long the quick commands take, beside importing DuckDB."""

import compileall
import sys
from pathlib import Path

import classmill
from perf.measuring import CLASSMILL, Report, build, median_walls
from perf.real_code import fresh_folder


def main() -> None:
    # An editable install has no bytecode where PYTHONDONTWRITEBYTECODE is set. A wheel's has.
    compileall.compile_dir(Path(classmill.__file__).parent, quiet=1)
    store = fresh_folder("startup")
    build(store, "--list", Path(__file__).parents[1] / "examples/corpus.txt")
    duckdb, usage, count = median_walls(
        [sys.executable, "-c", "import duckdb"],
        [CLASSMILL, "--help"],
        [CLASSMILL, "sql", "SELECT count(*) FROM classes", "--store", store],
    )
    print(f"import duckdb {duckdb:.3f} s, --help {usage:.3f} s, count {count:.3f} s")
    report = Report()
    report.at_most("--help / import duckdb", usage / duckdb, 4)
    report.at_most("count through sql / import duckdb", count / duckdb, 4)
    report.finish()


if __name__ == "__main__":
    main()
