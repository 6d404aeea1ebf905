"""One run of `bench compose`: rounds of new pairs, until there are enough problems."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from classmill.composing.attempt import STEPS, CompositionRules, compose_pair
from classmill.composing.labelling import relabel
from classmill.composing.options import CompositionOptions
from classmill.composing.pairs import Pair, Pairs
from classmill.composing.sources import SourceClasses
from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.problems.benchmarks import UNFINISHED
from classmill.selection.decisions import Decision
from classmill.selection.job import BenchmarkJob
from classmill.selection.pool import Funnel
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
        self._sources.first_draw()  # a pool that is too small costs no request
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
        self._decisions: dict[Pair, Decision] = {}  # in the order of the draw; empty until made
        self._has_all_labels = True

    def label_domains(self) -> str:
        if (model := self._rules.roles.labeller) is None or self.asker is None:
            return "by keywords alone"
        label = partial(relabel, self.asker, self.prompts, model, self._options.max_tokens)
        rows = self._sources.rows.values()
        for done, (_, is_answered) in enumerate(Fanned(label, rows, self.concurrency), 1):
            self._has_all_labels &= is_answered
            self._tell(f"labelled {done:,} of {len(rows):,} classes")
        return f"by {model.name}" if self._has_all_labels else "some requests are unanswered"

    def _kept(self) -> Counter[str]:
        return Counter(pair.kind for pair, one in self._decisions.items() if "problem" in one)

    def _removed(self) -> Counter[str | None]:
        return Counter(decision.get("step") for decision in self._decisions.values())

    def next_pairs(self) -> list[Pair]:
        """A round is drawn only once the last is decided, so timing never changes the pairs."""
        if not self._has_all_labels or self._removed()[UNFINISHED]:
            return []
        if self._pairs is None:
            self._pairs, drawn = self._sources.first_draw()
        else:
            kept, quotas = self._kept(), self._options.quotas
            drawn = self._pairs.draw({kind: count - kept[kind] for kind, count in quotas.items()})
        self._decisions |= {pair: {} for pair in drawn}
        return drawn

    def _rows_of(self, pair: Pair) -> list[Row]:
        return [self._sources.rows[class_id] for class_id in pair.class_ids]

    def title_of(self, pair: Pair) -> str:
        return " + ".join(row["class_name"] for row in self._rows_of(pair))

    def compose_pair(self, pair: Pair) -> str:
        found = self.decide(compose_pair, self._rules, pair, self._rows_of(pair))
        self._decisions[pair], count = found, self._options.count
        tried = sum(map(bool, self._decisions.values()))
        self._tell(f"{self._kept().total():,} of {count:,} problems, from {tried:,} pairs")
        return "proven" if "problem" in found else "{step}: {reason:.300}".format_map(found)

    def store_benchmark(self) -> str:
        removed, funnel = self._removed(), Funnel("pairs", len(self._decisions))
        for step in (UNFINISHED, "request", *STEPS, "error"):
            funnel.remove(step, removed[step])
        decided = [(self._rows_of(pair), decision) for pair, decision in self._decisions.items()]
        return self.store(decided, [*self._sources.summary()["funnel"], *funnel.steps])

    def summary(self) -> Row:
        kept, tried, unfinished = self._kept(), len(self._decisions), self._removed()[UNFINISHED]
        return {
            **self._sources.summary(),
            **super().summary(),
            "within": kept["within"],
            "across": kept["across"],
            "pairs_tried": tried,
            "rejected": tried - kept.total() - unfinished,
            "unfinished": unfinished,
            "blind_solutions_pass": sum(bool(p.proof.blind_solution_passes) for p in self.problems),
        }
