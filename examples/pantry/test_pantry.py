import pytest
from pantry import Pantry, ShortageError


def test_what_does_not_fit_comes_back():
    pantry = Pantry(10)
    assert [pantry.put("rice", 6), pantry.put("rice", 7), pantry.put("tea", 1)] == [0, 3, 1]
    assert pantry.amounts == {"rice": 10}


def test_an_amount_is_positive():
    with pytest.raises(ValueError):
        Pantry(10).put("rice", 0)


def test_an_item_that_runs_out_is_forgotten():
    pantry = Pantry(10)
    pantry.put("rice", 4)
    pantry.take("rice", 3)
    assert pantry.amounts == {"rice": 1}
    pantry.take("rice", 1)
    assert pantry.amounts == {}


def test_nothing_is_taken_in_a_shortage():
    with pytest.raises(ShortageError):
        Pantry(10).take("tea", 1)


def test_a_recipe_names_only_what_is_missing():
    pantry = Pantry(10)
    pantry.put("rice", 4)
    assert pantry.missing({"rice": 4, "tea": 2}) == {"tea": 2}
    assert pantry.missing({"rice": 5}) == {"rice": 1}
