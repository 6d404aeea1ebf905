import pytest

from classmill.mining.candidate import Candidate
from classmill.mining.standalone.written import cases_in

BOX = "class Box:\n    def put(self, one):\n"
ROW = {
    "name": "Box",
    "human_written_code": f"{BOX}        self._last = one\n        return one._weight\n",
    "class_skeleton": f"{BOX}        pass\n",
    "context": "",
    "context_after": "",
}
REPLY = """
import unittest

class Leaf:
    def __init__(self):
        self.{field} = 1

    def __eq__(self, other):
        return self.{field} == other.{field}

def same(one, other):
    assert one == other

class Tests(unittest.TestCase):
    def check(self, one):
        self.assertTrue(Box().put(one))

    def check_twice(self, one):
        self.check(one)
        self.check(one)

    def check_nothing(self, one):
        self.check_nothing(one)
        self.assertTrue(True)

    def test_it(self):
        {body}
"""


def is_kept(body, field="_value"):
    reply = REPLY.format(body=body, field=field)
    return [case.method for case in cases_in(reply, Candidate(ROW), 1)] == ["test_it"]


@pytest.mark.parametrize("body", ["self.check(1)", "self.check_twice(1)", "same(Box().put(1), 1)"])
def test_a_test_may_assert_through_its_helpers(body):
    assert is_kept(body)


@pytest.mark.parametrize("body", ["self.check_nothing(1)", "Box().check(1)", "self.check"])
def test_one_that_reaches_no_assertion_is_dropped(body):
    assert not is_kept(body)


def test_a_stand_in_may_have_private_fields_but_not_those_of_the_reference():
    assert is_kept("self.check(Leaf())", "_value")
    assert not is_kept("self.check(Leaf())", "_last")
    assert not is_kept("self.check(Leaf())", "_weight")
