"""A project of several modules, with tests and helpers in every place where they may live."""

from tests.support.projects import gauge, suite_for

BASE = """\
class Anything:
    def __eq__(self, other):
        return True


class Recorded:
    def name(self):
        return "recorded"


def double(number):
    return 2 * number


def shown(value):
    return value
"""
STOCK = gauge("Stock", "Recorded")
ABOVE = 'import datetime\n\nfrom shop.base import Recorded\n\nSTEPS = {"down": 1}\n\n\n'
BELOW = "\n\ndef opening():\n    return datetime.date(2020, 1, STEPS['down'])\n"
REPORT = '''\
from shop.base import double


class Report:
    """Adds stocks up."""

    def __init__(self):
        self.totals = []

    def add(self, stock):
        """Notes twice its total, unless that is negative, and gives the sum so far."""
        if stock.stock_total < 0:
            raise ValueError("a total may not be negative")
        self.totals.append(double(stock.stock_total))
        return sum(self.totals)

    def last(self):
        return self.totals[-1]
'''
_THROUGH_HELPERS = """
from comparing import same
from shop.base import Anything, shown
from shop.checks import require_equal

def test_through_a_helper():
    assert same(Stock().stock_0(7), 7) and Stock() == Anything()

def test_through_a_check():
    require_equal(Stock().stock_1(9), 9)

def test_through_the_project():
    assert shown(Stock().stock_2(11)) == 11
"""
_OTHER_TESTS = """\
import pytest
from shop.report import Report
from shop.stock import Stock, opening

def test_opening():
    assert opening().day == 1

def test_report():
    stock, report = Stock(), Report()
    stock.stock_total = 4
    assert [report.add(stock), report.add(stock), report.last()] == [8, 16, 8]
    stock.stock_total = -1
    with pytest.raises(ValueError):
        report.add(stock)

def test_reads_a_docstring():
    assert Stock.stock_0.__doc__

def test_fails_anyway():
    assert opening().day == 2
"""
FILES = {
    "shop/__init__.py": "",
    "shop/base.py": BASE,
    "shop/stock.py": ABOVE + STOCK + BELOW,
    "shop/report.py": REPORT,
    "shop/unused.py": "VALUE = 1\n",
    "shop/checks.py": "def require_equal(first, second):\n    assert first == second\n",
    "shop/plugin.py": "ORDER = 1\n",
    "comparing.py": "def same(first, second):\n    return first == second\n",
    "pytest.ini": "[pytest]\naddopts = -p shop.plugin\n",
    "tests/aid.py": "VALUE = 1\n",
    "tests/test_stock.py": suite_for("shop.stock", "Stock") + _THROUGH_HELPERS,
    "tests/test_others.py": _OTHER_TESTS,
}
