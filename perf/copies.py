"""How the search for copies grows on small classes of one shape, which share nearly every token."""

import polars as pl

from classmill.screening.copies import Copies, find_duplicates
from classmill.screening.tokens import with_tokens
from perf.extraction import cpu_of
from perf.measuring import Report

_FEW, _ROUNDS = 2_000, 3
_SHAPE = """class Box{0}:
    def __init__(self, items):
        self.items = list(items)
    def above(self, limit={0}):
        if not self.items:
            return ["none{0}"]
        return [item for item in self.items if item > limit]
"""


def _search(count: int) -> None:
    labels = [str(number) for number in range(count)]
    codes = [_SHAPE.format(label) for label in labels]
    classes = pl.DataFrame({"human_written_code": codes, "name": labels, "fingerprint": labels})
    find_duplicates(Copies(with_tokens(classes)), list(range(count)))


def main() -> None:
    rounds = [(cpu_of(_search, [_FEW] * 10), cpu_of(_search, [10 * _FEW])) for _ in range(_ROUNDS)]
    report, (few, many) = Report(), map(min, zip(*rounds, strict=True))
    print(f"{10 * _FEW:,} classes: {many:.1f} s")
    report.at_most("Ten times the classes", 10 * many / few, 12)
    report.finish()


if __name__ == "__main__":
    main()
