import subprocess

import pytest

from tests.support.commands import tables
from tests.support.machine import CLASSMILL, free_port, running
from tests.support.repositories import make_repositories


@pytest.mark.slow
def test_a_cluster_gives_the_same_rows_even_if_a_worker_is_killed(
    cli, tmp_path, cluster, any_store
):
    address, workers = cluster
    sources = make_repositories(tmp_path, 16)
    cli("build", *sources, "--store", "local")

    summary = cli.json("build", *sources[:6], "nowhere", "--dask", address, status=3)
    assert (summary["added"], summary["failed"]) == (6, 1)
    assert all(worker.children() for worker in workers), "each should have started a parser"
    cli("remove", "nowhere")

    command = [*CLASSMILL, "build", *sources[6:], "--dask", address]
    with running(command, stderr=subprocess.PIPE, text=True) as build:
        while "added" not in (line := build.stderr.readline()):
            assert line
        workers[0].kill()
        assert build.wait(240) == 0, build.stderr.read()
    assert tables() == tables("local")


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer_is_named(cli, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    result = cli("build", *make_repositories(tmp_path, 1), "--dask", address, status=1)
    assert f"Cannot reach the Dask scheduler at {address}" in result.err
