"""One run of `bench compose`: pairs in a seeded order, until there are enough problems."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from classmill.composing.attempt import STEPS, CompositionRules, compose_pair
from classmill.composing.options import CompositionOptions
from classmill.composing.pairs import Pair, Pairs
from classmill.composing.sources import SourceClasses, relabel
from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.making.decisions import Accepted, Decision, Rejected, Waiting
from classmill.making.job import BenchmarkJob
from classmill.problems.benchmarks import UNFINISHED
from classmill.selection.pool import Funnel
from classmill.selection.sampling import undated
from classmill.store.results import Row
from classmill.store.store import Store


class Composition(BenchmarkJob):
    def __init__(
        self,
        store: Store,
        settings: Settings,
        options: CompositionOptions,
        tell: Callable[[str], None],
    ) -> None:
        assert options.roles is not None
        self._options, self._tell, self.concurrency = options, tell, settings.concurrency
        asked, models = options.asked(settings), options.roles.models
        super().__init__(store, settings, options, "composed", asked, models)
        tell("choosing the pool")
        self._sources = SourceClasses(store, settings, options)
        self._rules = CompositionRules(
            gates=settings.gates,
            timeout=settings.answer_timeout,
            paper=options.paper,
            environments=self.environments,
            roles=options.roles,
            repairs=options.repairs,
            require_blind_solution=options.require_blind_solution,
            prompts=self.prompts,
            max_tokens=options.max_tokens,
        )
        self._pairs: Pairs | None = None
        self._sequence: list[Pair] = []
        self._decisions: dict[Pair, Decision | None] = {}  # None until it is made
        self._has_all_labels = True
        self.problems = self.settled.problems if self.settled else []
        self._inherited = [
            Pair(tuple(one.recipe.class_ids), tuple(one.recipe.domains))  # type: ignore[arg-type]
            for one in self.problems
        ]
        if len(self.problems) < options.count:
            self._sources.first_draw()  # a pool that is too small costs no request

    def label_domains(self) -> str:
        model, is_done = self._rules.roles.labeller, len(self.problems) >= self._options.count
        if model is None or self.asker is None or is_done:
            return "by keywords alone"
        label = partial(relabel, self.asker, self.prompts, model, self._options.max_tokens)
        rows = self._sources.rows.values()
        for done, (_, is_answered) in enumerate(Fanned(label, rows, self.concurrency), 1):
            self._has_all_labels &= is_answered
            self._tell(f"labelled {done:,} of {len(rows):,} classes")
        return f"by {model.name}" if self._has_all_labels else "some requests are unanswered"

    def _kept(self) -> Counter[str]:
        made = [pair for pair, one in list(self._decisions.items()) if isinstance(one, Accepted)]
        return Counter(pair.kind for pair in (*self._inherited, *made))

    def _removed(self) -> Counter[str | None]:
        return Counter(decision.step for decision in self._decisions.values() if decision)

    def _in_order(self) -> Iterator[Pair]:
        """All pairs, in an order that does not depend on what becomes of them."""
        if self._pairs is None:
            self._pairs, self._sequence = self._sources.first_draw()
        yield from self._sequence
        while more := self._pairs.draw(self._options.quotas):
            self._sequence += more
            yield from more

    def _draw(self) -> list[Pair]:
        """The pairs that count, if each that is not rejected becomes a problem."""
        room = Counter(self._options.quotas) - Counter(pair.kind for pair in self._inherited)
        drawn, used = [], {frozenset(pair.class_ids) for pair in self._inherited}
        is_done = len(self._inherited) >= self._options.count
        for pair in islice(self._in_order(), 0 if is_done else self._options.most_pairs):
            if room[pair.kind] and frozenset(pair.class_ids) not in used:
                drawn.append(pair)
                decision = self._decisions.get(pair)
                room[pair.kind] -= not isinstance(decision, Rejected) or decision.step == UNFINISHED
                if not room.total():
                    break
        return drawn

    def next_pairs(self) -> list[Pair]:
        """The pairs to try now, each once. A rejection makes room at once, which saves rounds."""
        new = [p for p in self._draw() if p not in self._decisions] if self._has_all_labels else []
        self._decisions |= dict.fromkeys(new)
        return new

    def _rows_of(self, pair: Pair) -> list[Row]:
        return [self._sources.rows[class_id] for class_id in pair.class_ids]

    def title_of(self, pair: Pair) -> str:
        return " + ".join(row["class_name"] for row in self._rows_of(pair))

    def compose_pair(self, pair: Pair) -> str:
        rows = list(map(undated, self._rows_of(pair)))
        found = self.decide(compose_pair, self._rules, pair, rows)
        self._decisions[pair], count = found, self._options.count
        tried = sum(map(bool, list(self._decisions.values())))
        self._tell(f"{self._kept().total():,} of {count:,} problems; pairs tried: {tried:,}")
        return found.step if isinstance(found, Accepted) else f"{found.step}: {found.reason:.300}"

    def store_benchmark(self) -> str:
        removed, funnel = self._removed(), Funnel("pairs", len(self._decisions))
        steps = UNFINISHED, "request", *STEPS, "error"
        for step in (*steps, Waiting.step) if removed[Waiting.step] else steps:
            funnel.remove(step, removed[step])
        drawn = self._draw() if self._decisions else []
        decided = [(self._rows_of(pair), one) for pair in drawn if (one := self._decisions[pair])]
        whole = [*self._sources.summary()["funnel"], *funnel.steps]
        return self.store(self.gather(decided, whole, self._sources.rows))

    def summary(self) -> Row:
        kept, tried, unfinished = self._kept(), len(self._decisions), self._removed()[UNFINISHED]
        rejected = sum(isinstance(one, Rejected) for one in self._decisions.values())
        return {
            **self._sources.summary(),
            **super().summary(),
            "within": kept["within"],
            "across": kept["across"],
            "pairs_tried": tried,
            "rejected": rejected - unfinished,
            "unfinished": unfinished,
            "blind_solutions_pass": sum(bool(p.proof.blind_solution_passes) for p in self.problems),
        }
