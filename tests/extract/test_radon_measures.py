import sysconfig
from pathlib import Path

from radon.complexity import cc_visit
from radon.metrics import h_visit, mi_visit

from classmill import extract_classes
from classmill.extract.radon_measures import radon_measures
from classmill.store.schema import METRICS, RADON


def test_the_values_are_radons_own():
    library = Path(sysconfig.get_path("stdlib"))
    names = ("calendar", "configparser", "difflib", "queue")
    rows = [row for name in names for row in extract_classes((library / f"{name}.py").read_bytes())]
    assert len(rows) > 30
    for code in (row["human_written_code"] for row in rows):
        ours, measured = radon_measures(code), next(b for b in cc_visit(code) if b.letter == "C")
        assert [value for name, value in ours.items() if "halstead" in name] == list(
            h_visit(code).total
        )
        assert ours["radon_complexity"] == measured.complexity
        assert ours["radon_total_complexity"] == measured.real_complexity
        if 'f"' not in code and "f'" not in code:  # there radon itself depends on the interpreter
            assert ours["radon_maintainability_index"] == mi_visit(code, multi=True)
        assert list(ours) == [column.name for column in RADON]
        assert ours.keys().isdisjoint(column.name for column in METRICS)


def test_deep_and_newer_code_is_measured():
    deep = radon_measures("class A:\n x = " + " + ".join(["'a'"] * 1000))
    assert deep["radon_halstead_total_operators"] == 999
    newer = radon_measures('class A[T]:\n def f(self, d): return f"{d["k"] if d else 1 + 1}"')
    assert (newer["radon_max_complexity"], newer["radon_halstead_total_operators"]) == (2, 1)
