"""The four tasks of a release."""

from prefect import get_run_logger, task

from classmill.release.cut import Cut
from classmill.tasks.repository import OPTIONS


@task(name="screen", task_run_name="screen", **OPTIONS)
def screen(cut: Cut) -> None:
    get_run_logger().info(cut.screen())


@task(name="write", task_run_name="write", **OPTIONS)
def write(cut: Cut) -> None:
    get_run_logger().info(cut.write())


@task(name="gate", task_run_name="gate", **OPTIONS)
def gate(cut: Cut) -> None:
    verdict = cut.gate()
    get_run_logger().info("%d of %d checks failed", len(verdict.failures), verdict.checks)


@task(name="seal", task_run_name="seal", **OPTIONS)
def seal(cut: Cut) -> None:
    get_run_logger().info("%s", cut.seal())
