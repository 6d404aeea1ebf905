"""One run of `bench survey`: environments and surveys, and no problems."""

from collections.abc import Callable, Sequence
from contextlib import closing

from classmill.core.cancellation import Cancellation
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.corpus.plan import find_stored
from classmill.environments.environment import Environments
from classmill.making.decisions import Rejected
from classmill.mining.projects.candidates import Subjects, narrow
from classmill.mining.projects.surveyor import Surveyor
from classmill.sandbox.pool import SandboxPool
from classmill.selection.pool import Choice, Pool
from classmill.store.leases import Lease
from classmill.store.query import literal, repository_yield
from classmill.store.results import Row
from classmill.store.store import Store


class Surveying:
    name = "repositories"

    def __init__(
        self, store: Store, settings: Settings, sources: Sequence[str], tell: Callable[[str], None]
    ) -> None:
        if settings.sandbox == "none":
            raise UsageError("--sandbox none: a survey runs unknown code, so it needs a sandbox.")
        manifest = store.manifest()
        keys = [find_stored(manifest, one, settings) for one in sources] or manifest["repositories"]
        stored = (manifest["repositories"][key] for key in dict.fromkeys(keys))
        self.names = [one["name"] for one in stored if one["shard"]]
        if not self.names:
            raise UsageError("There is no repository to survey. Add one with `classmill build`.")
        self._store, self._settings, self._tell = store, settings, tell
        self.subjects, self.workers = Subjects(store, settings), settings.worker_count
        Environments(store, settings).projects  # noqa: B018 (it refuses a machine that cannot run them)
        self._cancellation, self._done = Cancellation(), 0
        self._lease = Lease(store, None)  # `gc` leaves new trees alone

    def choose_candidates(self) -> str:
        self._tell("choosing candidates")
        self._pool = pool = Pool(self._store, self._settings, Choice())
        pool.keep("where", f"repository_name IN ({', '.join(map(literal, self.names))})")
        pool.keep("nested", "is_top_level")
        narrow(pool)
        self._repositories = pool.repositories()
        return pool.funnel.text()

    def survey_repository(self, name: str) -> str:
        def tell(doing: str) -> None:
            self._tell(f"{self._done:,} of {len(self.names):,} repositories; {name}: {doing}")

        rows = [row for row in self._pool.rows if row["repository_name"] == name]
        subject = self.subjects.of(self._repositories[name], rows)
        tools = self._store, Environments(self._store, self._settings), (pool := SandboxPool(1))
        with closing(pool), self._cancellation.stopping(pool.close):
            found = Surveyor(subject, *tools, self._cancellation, tell).prospects(tries_all=True)
        self._done += 1
        promising = sum(not isinstance(one, Rejected) for one in found.values())
        return f"{promising} of {len(found)} candidates are promising"

    def description(self) -> Row:
        return {"repositories": len(self.names)}

    def summary(self) -> Row:
        rows = repository_yield(self._store, "FROM survey_yield()")
        own = [row for row in rows if row["repository_name"] in self.names]
        return {"repository_yield": own, "complete": True, "warnings": self.subjects.warnings}

    def close(self) -> None:
        self._cancellation.cancel()
        self._lease.release()
