from concurrent.futures import ThreadPoolExecutor

from classmill.mining.standalone.inside.spying import Spy


def test_the_calls_of_other_threads_are_made_but_not_recorded():
    class Tally:
        def __init__(self):
            self.seen = []

        def add(self, number):
            self.seen.append(number)

        @staticmethod
        def double(number):
            return 2 * number

    spy = Spy()
    spy.watch(Tally, "id")
    tally = Tally()
    tally.add(-1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tally.add, pool.map(Tally.double, range(20))))
    tally.add(-2)
    assert sorted(tally.seen) == [-2, -1, *range(0, 40, 2)]
    steps = [step[2:4] for history in spy.take() for step in history.steps]
    assert steps == [["Tally", []], ["add", ["-1"]], ["add", ["-2"]]]
