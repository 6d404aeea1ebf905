"""Agreement with SciTools Understand: `python -m perf.understand FOLDER_OF_REFERENCE_DATA`."""

import json
import sys
from collections import Counter
from pathlib import Path

from classmill import extract_classes
from classmill.store.schema import METRICS

EXACT_FILE = "openclassgen/understand_exact.jsonl"
WITHOUT_STDLIB = "CountClassCoupled without the standard library"


def agreement(path: Path) -> dict[str, float]:
    """For each metric, the percentage of classes on which our value equals Understand's."""
    equal: Counter[str] = Counter()
    records = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
    for record in records:
        rows = extract_classes(record["file_source"])
        row = next(row for row in rows if row["start_line"] == record["class_line"])
        equal.update({one.name: int(row[one.name] == record[one.name]) for one in METRICS})
        coupled = row["CountClassCoupled"] - row["stdlib_classes_coupled"]
        equal[WITHOUT_STDLIB] += coupled == record["CountClassCoupled"]
    return {name: 100 * count / len(records) for name, count in equal.items()}


if __name__ == "__main__":
    for name, percent in agreement(Path(sys.argv[1], EXACT_FILE)).items():
        print(f"{name:<50}{percent:6.1f}")
