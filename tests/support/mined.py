"""A project that is mined once, for all the tests of a file."""

import pytest

from tests.support.package_index import PackageIndex
from tests.support.projects import MINE, offer_wheels, problems
from tests.support.stores import fill_store


def mined_once(files, name, *flags):
    """A fixture. It makes that store the default one, and gives the id of that class's problem."""
    found = {}

    @pytest.fixture
    def task_id(cli, bubblewrap, monkeypatch, tmp_path_factory):
        if not found:
            found["folder"] = tmp_path_factory.mktemp(name)
        monkeypatch.setenv("CLASSMILL_STORE", str(found["folder"] / "store"))
        if "id" not in found:
            with PackageIndex() as index:
                offer_wheels(index)
                monkeypatch.setenv("CLASSMILL_INDEX_URL", f"{index.url}/simple/")
                fill_store(found["folder"], {"project": files})
                cli(*MINE, 1, *flags)
            found["id"] = problems()[name]["task_id"]
        return found["id"]

    return task_id
