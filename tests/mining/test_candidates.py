import pytest

from classmill.mining.projects.candidates import _has_no_logic


@pytest.mark.parametrize(
    ("last", "is_trivial"),
    [
        ("total - fee", True),
        ("total if fee else 0", False),
        ("[one - fee for one in self.parts]", False),
        ("total > 5 and fee > 1", False),
    ],
)
def test_a_method_needs_a_choice_or_a_loop(last, is_trivial):
    code = f"def due(self):\n    total = self.net * 2\n    fee = self.fee + 1\n    return {last}"
    assert _has_no_logic({"human_written_code": code, "method": "due"}) is is_trivial


@pytest.mark.parametrize(
    ("value", "is_trivial"),
    [
        ("[one for one in self.parts if one.kind == kind]", False),
        ("kind if self.on else 0", False),
        ("[one for one in kind]", True),
    ],
)
def test_one_statement_will_do_if_it_has_two_mutants(value, is_trivial):
    code = f"def pick(self, kind):\n    return {value}"
    assert _has_no_logic({"human_written_code": code, "method": "pick"}) is is_trivial
