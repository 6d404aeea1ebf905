"""One run of `bench update`. Each step may be killed: the next run comes to the same edition."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from classmill.core.errors import ClassmillError, StoreError
from classmill.core.settings import Settings
from classmill.live.options import (
    UpdateOptions,
    as_made,
    cutoff_of,
    live_ledger,
    models_with_cutoffs,
)
from classmill.live.retiring import Recheck, is_due, recheck
from classmill.llm.models import Model
from classmill.mining.standing import DONE, INTERRUPTED
from classmill.problems.benchmarks import Derivation, load_benchmark
from classmill.problems.ledger import Ledger, changing
from classmill.scoring.trials import OnStep, TrialRunner
from classmill.screening.gate import GateResult
from classmill.screening.terms import Terms
from classmill.store.journal import digest
from classmill.store.leases import claim
from classmill.store.results import Row
from classmill.store.store import Store

if TYPE_CHECKING:
    from classmill.mining.job import Mining

_OF_MINING = ("funnel", "rejected", "means", "tiers", "usage", "batch", "waiting")


class Update:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        options: UpdateOptions,
        runner: TrialRunner,
        tell: Callable[[str], None],
    ) -> None:
        """What would refuse it is found here, before anything is fetched."""
        self._store, self._options, self._runner, self.tell = store, options, runner, tell
        self.name, self._ledger = options.name, live_ledger(store, options.name)
        self.settings, self._mining_options = as_made(self._ledger, options, settings)
        self.cutoff, self._terms = cutoff_of(self._ledger), Terms(settings, options.allow_licenses)
        self.models = models_with_cutoffs(options, settings)
        # Holds the number of the edition whose update has not come to its end.
        self._unfinished_key = f"checkpoints/update-{digest(self.name)}.json"
        self._stack = ExitStack()
        self.mining: Mining | None = None
        self.refreshed: Row = {}
        self.verdict = GateResult(0, [])
        self._wanted: list[str] = []
        self._found: Derivation | None = None
        self._recheck, self._added = Recheck(), 0
        self._scores: list[Row] = []
        self._warnings: list[str] = []

    def description(self) -> Row:
        names = [model.name for model, _ in self.models]
        return {"benchmark": self.name, "requested": self._options.count, "models": names}

    def begin(self) -> None:
        waiting = f"another update of {self.name} is running; waiting for it"
        lease = claim(self._store, f"update {self.name}", lambda: self.tell(waiting))
        self._stack.enter_context(lease)

    def choose_repositories(self) -> str:
        """Those that moved, and those that an earlier update left something of."""
        self._ledger = live_ledger(self._store, self.name)
        seen = {row["repository_name"]: row for row in self._ledger.mined}
        repositories, moved, open_ = self._store.manifest()["repositories"].values(), [], []
        for one in repositories:
            if (shard := one["shard"]) and seen.get(one["name"], {}).get("shard_id") != shard["id"]:
                moved.append(one["name"])
            elif shard and seen[one["name"]]["status"] != DONE:
                open_.append(one["name"])
        if all(one["kind"] == "pypi" and one["ref"] for one in repositories):
            self._warnings.append(
                "No source of the store can move, as each is pinned to a version. Build the "
                "packages again without one, as `pypi:NAME`."
            )
        last = str(self._ledger.last_edition).encode()
        if not moved and self._store.backend.read(self._unfinished_key) == last:
            open_ = []  # this run is to finish that edition, and not to make the next
        self._wanted = sorted([*moved, *open_])
        return f"{len(moved)} moved, and {len(open_)} have classes left"

    def _shower(self, doing: str) -> OnStep:
        return lambda done, total: self.tell(f"{doing}: step {done:,} of {total:,}")

    def prove_earlier_problems(self) -> str:
        if not (self._wanted or is_due(self._store, self._ledger)):
            return "not due"
        show = self._shower("proving the earlier problems again")
        self._recheck = recheck(self._store, self.settings, self._ledger, self._runner, show)
        return f"{self._recheck.checked} checked, {len(self._recheck.retired)} retired"

    def choose_candidates(self) -> str:
        if not self._wanted:
            return "none, as no repository has moved"
        from classmill.live.screen import EditionScreen
        from classmill.mining.projects.job import ProjectMining
        from classmill.mining.standalone.job import StandaloneMining

        kind = ProjectMining if self._mining_options.in_project else StandaloneMining
        self.mining = kind(self._store, self.settings, self._mining_options, self.tell)
        self._stack.callback(self.mining.close)
        self._screen = EditionScreen(self._store, self._ledger, self._wanted, self._terms)
        return self.mining.choose_candidates(self._screen)

    def gate(self) -> str:
        from classmill.live.gate import gate_edition

        assert self.mining is not None
        self._found = self.mining.conclude()
        if self._found is None or not self.mining.problems:
            return "there is no edition to check"
        self.tell("checking the edition")
        self.verdict = gate_edition(self.mining.problems, self._ledger, self._screen)
        return f"{len(self.verdict.failures)} of {self.verdict.checks} checks failed"

    def add_edition(self) -> str:
        assert self.mining is not None
        if self._found is None or self.verdict.failures:
            return "nothing is stored"
        problems = self.mining.problems
        with changing(self._store, self.name) as ledger:
            self._require_unchanged(ledger)
            ledger.add(problems, self._found.steps, self._found.rejected)
            ledger.mined = _with_latest(ledger.mined, list(self._found.mined))
            if problems:
                self._store.backend.write(self._unfinished_key, str(ledger.last_edition).encode())
        self._added = len(problems)
        return f"edition {ledger.last_edition}: {self._added} problems" if problems else "none new"

    def _require_unchanged(self, ledger: Ledger) -> None:
        present = {one["name"] for one in self._store.manifest()["repositories"].values()}
        if ledger.created_at != self._ledger.created_at or not present >= set(self._wanted):
            raise ClassmillError(
                f"{self.name} was replaced, or a source was removed, while it was being updated. "
                "Nothing was added. Run the update again."
            )

    @property
    def may_score(self) -> bool:
        return not (self.verdict.failures or (self.mining and self._found is None))

    def score(self, model: Model, cutoff: datetime | None) -> str:
        """One model's outage keeps no other from its turn."""
        from classmill.generation.job import Generation, GenerationOptions
        from classmill.scoring.submission import ScoringOptions

        if not (benchmark := load_benchmark(self._store, self.name)).problems:
            return "there is no problem"
        latest = live_ledger(self._store, self.name).editions[-1]
        if latest["benchmark_hash"] == benchmark.hash:
            benchmark = benchmark._replace(name=f"{self.name}@{latest['edition']}")
        scoring = ScoringOptions(
            cutoff=cutoff,
            include_edited=bool(cutoff and self._ledger.settings.get("include_edited")),
            runner=self._runner,
            carries_over=True,
        )
        options = GenerationOptions(model, scoring=scoring, is_scored=True, **self._options.asking)
        job = Generation(self._store, self.settings, benchmark, options, self._shower(model.name))
        try:
            with closing(job):
                job.start(self.tell)
                job.ask()
                job.save()
                said = job.score()
        except StoreError:
            raise
        except ClassmillError as error:
            self._scores.append({"model": model.name, "complete": False, "error": str(error)})
            return str(error)
        summary = job.summary()
        left_out = summary["eval"]["left_out"] if summary["eval"] else []
        summary["complete"] &= all(one["status"] != "setup_fault" for one in left_out)
        self._scores.append(summary | {"error": None})
        return said

    def finish(self) -> None:
        if not any(one.get("waiting") for one in self._scores):
            self._store.backend.delete(self._unfinished_key)

    def close(self) -> None:
        self._stack.close()

    def summary(self) -> Row:
        ledger = live_ledger(self._store, self.name)
        mined: Row = {"funnel": [], "rejected": 0, "waiting": 0, "warnings": []}
        mined |= self.mining.summary() if self.mining else {}
        count, failures = self._options.count, self.verdict.failures
        shortfalls = [
            bool(count and 0 < self._added < count),
            bool(self.refreshed.get("failed") or self._recheck.warnings or not self.may_score),
            not all(one["complete"] for one in self._scores),
        ]
        return {
            **self.description(),
            "edition": ledger.last_edition if self._added else None,
            "editions": ledger.last_edition,
            "added": self._added,
            "problems": len(ledger.standing()),
            "benchmark_hash": ledger.hash_as_read,
            "settings": ledger.settings,
            "complete": not any(shortfalls),
            "repositories_mined": self._wanted,
            "refresh": self.refreshed,
            **{name: mined.get(name) for name in _OF_MINING},
            "gate": {"passed": not failures, **asdict(self.verdict)},
            "rechecked": self._recheck.checked,
            "retired": list(self._recheck.retired),
            "scores": self._scores,
            "warnings": [*self._warnings, *mined["warnings"], *self._recheck.warnings],
        }


def _with_latest(earlier: list[Row], latest: list[Row]) -> list[Row]:
    """One that an outage ends twice at the same revision waits for its next."""
    rows = {row["repository_name"]: row for row in earlier}
    for row in latest:
        before = rows.get(row["repository_name"], {})
        is_again = row["status"] == INTERRUPTED and row.items() <= before.items()
        rows[row["repository_name"]] = row | {"status": DONE} if is_again else row
    return list(rows.values())
