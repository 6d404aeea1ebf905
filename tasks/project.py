"""Mine one project on a worker of a cluster."""

from functools import partial

from prefect import get_run_logger, task

from classmill.core.cancellation import Cancellation
from classmill.making.decisions import Decision, tally
from classmill.mining.projects.repository import RepositoryWork, mine_project
from classmill.tasks.repository import OPTIONS


class ShippedWork:
    """Wraps the work, as Prefect would take a bare dataclass apart and rebuild it."""

    def __init__(self, work: RepositoryWork) -> None:
        self.work, self.name = work, work.subject.repository["repository_name"]


@task(name="mine repository", task_run_name="mine {shipped.name}", **OPTIONS)
def mine_project_here(shipped: ShippedWork) -> dict[str, Decision]:
    log = get_run_logger().info
    decisions = mine_project(shipped.work, Cancellation(), partial(log, "%s"))
    log("%s", tally(decisions.values()))
    return decisions
