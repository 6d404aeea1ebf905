import pytest

from classmill.composing.forms import fusion_fault

CALENDAR = """class Calendar:
    FIXED = (1, 2)
    region: str = "x"
    __slots__ = ()
    def is_open(self, day): return day
"""
BROKER = """class Broker:
    def __init__(self): self.cash = 0
    def buy(self): self.cash -= 1
"""
FUSED = """class Fused:
    {attribute} = ()
    def __init__(self): self.cash = 0
    def is_open(self, day): return day
    def buy(self): return {bought}
"""


@pytest.mark.parametrize(
    ("attribute", "bought", "fault"),
    [
        ("FIXED", "self.is_open(1)", None),
        ("region", "self.cash + len(self.region)", None),
        ("__slots__", "self.is_open(1)", "fewer than 2 fields or methods of Calendar are left"),
        ("FIXED", "self.cash", "no method uses the members of both sources"),
    ],
)
def test_class_attributes_are_fields_and_a_kept_method_stands_for_its_source(
    attribute, bought, fault
):
    code = FUSED.format(attribute=attribute, bought=bought)
    assert fusion_fault(code, "Fused", [("Calendar", CALENDAR), ("Broker", BROKER)]) == fault
