"""Fill a store through the library, for tests that are not about the flows."""

from contextlib import closing

from classmill.core.cancellation import Cancellation
from classmill.core.settings import load_settings
from classmill.corpus.plan import plan_build
from classmill.corpus.recorder import Recorder
from classmill.corpus.work import Work
from classmill.extract.pool import ParserPool
from classmill.sources.lists import Entry
from classmill.store.packing import compact
from classmill.store.store import Store
from tests.support.repositories import write_files


def open_store():
    return Store.open(load_settings(), create=True)


def fill_store(folder, repositories, **settings):
    """`repositories` maps a name to its files. They are stored as `local:code/NAME`."""
    store = open_store()
    store.commit(lambda _: None)
    paths = [write_files(folder / "code" / name, files) for name, files in repositories.items()]
    entries = [Entry(str(path), {}) for path in paths]
    recorder = Recorder(store)
    with closing(ParserPool(1)) as pool:
        for job in plan_build(store, entries, load_settings(**settings), None).jobs:
            work = Work(job, store, pool, Cancellation())
            for stage in (work.fetch, work.parse, work.measure, work.store):
                if work.outcome is None:
                    stage()
            recorder.add(job, work.outcome)
    recorder.commit()
    compact(store)
    return store
