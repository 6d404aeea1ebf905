"""A project whose class has tests of every kind that a solver could not have foreseen."""

DEPOT = '''\
class Depot:
    """Sends parcels."""

    def __init__(self):
        self.sent = []

    def send(self, weight):
        """Returns the price."""
        if weight <= 0:
            raise ValueError(f"a parcel of {weight} weighs too little")
        self._last = {"inner key": weight}
        self.sent.append(self._last["inner key"])
        if weight > 30:
            return weight * 3
        return weight

    def status(self):
        if not self.sent:
            return "idle"
        for weight in self.sent:
            if weight == 1:
                return "tiny"
        return "busy"

    def heaviest(self):
        best = None
        for weight in self.sent:
            if best is None or weight > best:
                best = weight
        return best

    def unused(self):
        return len(self.sent)
'''
TESTS = '''\
import pytest
from depot import Depot

@pytest.fixture
def depot():
    return Depot()

def test_prices(depot):
    """Heavy parcels cost more."""
    assert [depot.send(30), depot.send(31)] == [30, 93]

def test_status(depot):
    assert depot.status() == "idle"
    depot.send(5)
    assert depot.status() == "busy"

def test_smallest(depot):
    depot.send(1)
    assert depot.status() == open("expected.txt").read()

@pytest.mark.parametrize("weights", [[2, 9, 4], [7, 3], []], ids=len)
def test_heaviest(depot, weights):
    for weight in weights:
        depot.send(weight)
    assert depot.heaviest() == max(weights, default=None)

def test_refuses(depot):
    with pytest.raises(ValueError):
        depot.send(0)

def test_message(depot):
    with pytest.raises(ValueError, match="too little"):
        depot.send(-1)

def test_private(depot):
    depot.send(2)
    assert depot._last
'''
README = (
    "# Use\n\nInstall it.\n\n## Depot\n\nA `Depot` never loses a parcel.\n\n## Other\n\nNot this.\n"
)
FILES = {"depot.py": DEPOT, "test_depot.py": TESTS, "expected.txt": "tiny", "README.md": README}
