"""Many clients at once, while the server is killed twice and a Dask worker once.

`python -m perf.soak [ANSWERS]`. The answers are to the project in `examples/pantry`.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil

import classmill
from perf.measuring import CLASSMILL, Report, build, measure
from perf.real_code import fresh_folder
from perf.serving import served
from tests.support.machine import ROOT, free_port, is_listening, running, wait_for

_CLIENTS, _BATCH = 32, 8
_RIGHT = (ROOT / "examples/pantry/pantry.py").read_text()
_WRONG = [_RIGHT.replace("present - amount", one) for one in ("present", "amount", "absent")]


def _family(*roots: psutil.Process) -> list[psutil.Process]:
    return [one for root in roots for one in (root, *root.children(recursive=True))]


def _lives(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def _cluster(stack: ExitStack) -> tuple[str, list[psutil.Popen]]:
    port, dask = free_port(), Path(sys.executable).with_name("dask")
    address = f"tcp://127.0.0.1:{port}"
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    quiet = {"stderr": subprocess.DEVNULL}
    stack.enter_context(running([dask, "scheduler", "--port", port, *common], **quiet))
    wait_for(lambda: is_listening(port))
    worker = [dask, "worker", address, "--nthreads", 1, "--no-nanny", *common]
    # As docs/serving.md advises. Dask's own profiler would fill its history for 1,000 s.
    variables = os.environ | {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
    return address, [stack.enter_context(running(worker, env=variables, **quiet)) for _ in range(3)]


def main() -> None:
    report, total, port = Report(), int([*sys.argv, 20_000][1]), free_port()
    build(store := fresh_folder("soak"), ROOT / "examples/pantry")
    measure(CLASSMILL, "bench", "mine", "b", "--in-project", "--count", 1, "--store", store)
    (task_id,) = (row["task_id"] for row in classmill.Grader("b", store).dataset())
    batches, ended = list[Future[int]](), list[psutil.Process]()

    def mistakes(grader: classmill.Grader, first: int) -> int:
        numbers = range(first, first + _BATCH)
        texts = (f"# {n}\n{[_RIGHT, *_WRONG][n % 4]}" for n in numbers)
        rewards = grader.reward(
            [{"files": {"pantry.py": one}} for one in texts], [task_id] * _BATCH
        )
        return sum(reward != (n % 4 == 0) for n, reward in zip(numbers, rewards, strict=True))

    def until(share: float) -> None:
        wait_for(lambda: sum(one.done() for one in batches) >= share * len(batches), 7200, 1)

    with ExitStack() as stack:
        scheduler, (doomed, *workers) = _cluster(stack)
        clients, began = stack.enter_context(ThreadPoolExecutor(_CLIENTS)), time.monotonic()
        words = "b", "--store", store, "--dask", scheduler
        for share in (0.1, 0.2):
            with served(*words, port=port) as (server, address):
                grader = classmill.Grader(**address)
                batches = batches or [
                    clients.submit(mistakes, grader, n) for n in range(0, total, _BATCH)
                ]
                until(share)
                ended += _family(psutil.Process(server.pid))
                server.kill()
        with served(*words, port=port) as (server, _):
            until(0.3)
            ended += _family(doomed)
            doomed.kill()
            lasting, sizes = [psutil.Process(server.pid), *workers], []
            for share in (0.5, 1):
                until(share)
                sizes.append([one.memory_info().rss / 2**20 for one in lasting])
                print("MiB of the server and each worker:", *(f"{n:.1f}" for n in sizes[-1]))
            ended += _family(*lasting)
        print(f"{total:,} answers in {time.monotonic() - began:.0f} s")
        report.at_most("Wrong rewards", sum(one.result() for one in batches), 0)
        growth = 100 * (sum(sizes[1]) / sum(sizes[0]) - 1)
        report.at_most("% more memory of server and workers, over the second half", growth, 2)
        for worker in workers:
            worker.terminate()
        time.sleep(10)
        report.at_most("Processes that are left", sum(map(_lives, ended)), 0)
    report.finish()


if __name__ == "__main__":
    main()
