"""The step that `--discover` puts before a refresh."""

from collections.abc import Callable

from prefect import get_run_logger

from classmill.corpus.jobs import Outcome
from classmill.discovery.client import GitHubError
from classmill.discovery.finding import REJECTED_KEY, Finder, saved_search
from classmill.settings import Settings
from classmill.sources.lists import Entry
from classmill.store.store import Store

_NAME = "GitHub search"


def rerun_search(
    store: Store, settings: Settings, tell: Callable[[str], None] | None
) -> tuple[list[Entry], list[Outcome]]:
    """What it finds, and its faults. A search that fails must not stop the refresh.

    Without `tell`, the caller is a flow, and progress goes to its log.
    """
    tell = tell or get_run_logger().info
    finder = Finder(saved_search(store, settings), store, settings, tell)
    try:
        findings = finder.find(only_new=True)
    except GitHubError as error:
        return [], [Outcome(_NAME, "failed", error=str(error))]
    finder.finish()
    tell(
        f"The search kept {len(findings.kept):,} and rejected {len(findings.rejected):,}, "
        f"which are in {store.location}/{REJECTED_KEY}"
    )
    gaps = [f"{gap['query']}: {gap['error']}" for gap in findings.gaps]
    return findings.kept, [Outcome(_NAME, "failed", error=gap) for gap in gaps]
