import pytest

from classmill.mining.projects.candidates import _has_no_logic

SUMS = "total = self.net * 2\n    fee = self.fee + 1\n    "


@pytest.mark.parametrize(
    ("body", "is_trivial"),
    [
        (f"{SUMS}return total - fee", True),
        (f"{SUMS}return total if fee else 0", False),
        (f"{SUMS}return [one - fee for one in self.parts]", False),
        (f"{SUMS}return total > 5 and fee > 1", False),
        ("return [one for one in self.parts if one.kind == kind]", False),
        ("return kind if self.on else 0", False),
        ("return [one for one in kind]", True),
    ],
)
def test_a_method_needs_a_choice_or_a_loop_and_two_mutants(body, is_trivial):
    code = f"def due(self, kind):\n    {body}"
    assert _has_no_logic({"human_written_code": code, "method": "due"}) is is_trivial
