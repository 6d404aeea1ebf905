"""Small repositories whose classes can be mined."""

LEDGER = '''\
class Overdrawn(Exception):
    pass


class Ledger:
    """Sums by name.

    >>> ledger = Ledger(limit=50)
    >>> ledger.add("doctest-name", 5)
    5
    >>> ledger.view().limit
    50
    """

    def __init__(self, limit=100):
        self.limit = limit
        self._sums = {}

    def add(self, name, amount):
        if amount > self.limit:
            raise Overdrawn(f"{amount} is too much")
        self._sums[name] = self._sums.get(name, 0) + amount
        self.last = name
        return self._sums[name]

    def largest(self):
        best = None
        for name, total in self._sums.items():
            if best is None or total > self._sums[best]:
                best = name
        return best

    def names(self):
        if not self._sums:
            return set()
        return set(self._sums)

    def listed(self):
        return list(self.names())

    def view(self):
        return View(self.limit)

    def __repr__(self):
        return f"{type(self).__module__} {id(self):#x}"


class View(Ledger):
    pass
'''
LEDGER_TESTS = """\
import not_installed
import pytest

from bank.ledger import Ledger, Overdrawn


@pytest.fixture
def ledger():
    return Ledger()


@pytest.mark.parametrize("second", [3, 7, 30])
def test_largest(ledger, second):
    assert ledger.largest() is None and not ledger.names()
    ledger.add("rent", 7)
    ledger.add("food", second)
    ledger.add("rent", 2)
    assert ledger.largest() and ledger.listed() and ledger.last and repr(ledger)


def test_limit(ledger):
    ledger.add("rent", 100)
    with pytest.raises(Overdrawn):
        ledger.add("rent", 101)


def test_nonsense(ledger):
    with pytest.raises(TypeError):
        ledger.add("rent", None)
"""
BANK = {"bank/__init__.py": "", "bank/ledger.py": LEDGER, "tests/test_ledger.py": LEDGER_TESTS}


def counter(name, tier="none", effect="pass", imports=""):
    """Three branching methods, unlike those of another name. Each runs `effect`."""
    doc = '"""Counts."""' if tier != "none" else ""
    inner = doc if tier == "full" else ""
    methods = "".join(
        f"    def {name.lower()}_{number}(self, step: int):\n        {inner}\n        {effect}\n"
        f"        if step > {number}:\n            self.{name.lower()} += step\n"
        f"        return self.{name.lower()}\n"
        for number in range(3)
    )
    start = f"    def __init__(self):\n        {inner}\n        self.{name.lower()} = 0\n"
    return f"{imports}\nclass {name}:\n    {doc}\n{start}{methods}"
