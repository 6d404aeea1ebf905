"""A progress bar on a terminal, and a line for each repository in a log."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.markup import escape

from classmill.cli.output import count_of, harmless, note
from classmill.corpus import jobs

_LOG_SECONDS = 5
_UNCHANGED_FOR_A_LINE = 100


class RepositoryProgress(jobs.Progress):
    def __init__(self, bar: progress.Progress) -> None:
        self.bar = bar
        self.task = bar.add_task("Starting", total=None)
        self.total = self.done = 0

    def start(self, total: int) -> None:
        self.total = total
        self.bar.update(self.task, total=total, description="Repositories")
        if self.bar.disable:
            note(f"Working on {count_of(total, 'source')}")

    def tell(self, text: str) -> None:
        if self.bar.disable:
            note(text)
        else:
            self.bar.update(self.task, description=escape(harmless(text)))

    def advance(self, outcome: jobs.BuildOutcome) -> None:
        self.done += 1
        self.bar.advance(self.task)
        if outcome.action in ("unchanged", "not_updated") and self.done % _UNCHANGED_FOR_A_LINE:
            return
        line = f"[{self.done}/{self.total}] {outcome.name}: {outcome.action.replace('_', ' ')}"
        if outcome.files_extracted:
            line += f", {count_of(outcome.files_extracted, 'file')}"
        if self.bar.disable:
            note(line)
        else:
            self.bar.console.print(harmless(line), markup=False, highlight=False, emoji=False)


def _bar(is_hidden: bool) -> progress.Progress:
    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        disable=is_hidden,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )


@contextmanager
def repository_progress() -> Iterator[RepositoryProgress]:
    with _bar(is_hidden=not sys.stderr.isatty()) as bar:
        yield RepositoryProgress(bar)


def _noting_at_intervals() -> Callable[[str], None]:
    """A line that differs from the last only in its numbers waits a few seconds for its turn."""
    last_shape, last_time = "", 0.0

    def tell(text: str) -> None:
        nonlocal last_shape, last_time
        shape = re.sub(r"[\d,]", "", text)
        if shape != last_shape or time.monotonic() - last_time > _LOG_SECONDS:
            last_shape, last_time = shape, time.monotonic()
            note(text)

    return tell


@contextmanager
def status_line(title: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that tells of work of unknown size. A terminal shows its latest line."""
    if not sys.stderr.isatty():
        note(title)
        yield _noting_at_intervals()
        return
    with Console(stderr=True).status(title) as status:
        yield lambda text: status.update(escape(harmless(f"{title}: {text}")))


@contextmanager
def counter(title: str, is_hidden: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the steps that are done, and their total."""
    if not sys.stderr.isatty():
        tell = _noting_at_intervals()
        yield lambda done, total: tell(f"{title}: step {done:,} of {total:,}")
        return
    with _bar(is_hidden) as bar:
        task = bar.add_task(escape(harmless(title)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
