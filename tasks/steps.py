"""A step of a job as a task. The text of what it returns is the task's result in the UI."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import get_run_logger, task
from prefect.states import Completed

from classmill.tasks.repository import OPTIONS


def step(work: Callable[..., object], run_name: Any = None) -> Callable[..., Any]:
    @wraps(work)
    def reporting(*arguments: Any, **keywords: Any) -> Any:
        get_run_logger().info("%s", result := work(*arguments, **keywords))
        return Completed(message=str(result), data=result)

    name = work.__name__.replace("_", " ")
    return task(name=name, task_run_name=run_name or name, **OPTIONS)(reporting)
