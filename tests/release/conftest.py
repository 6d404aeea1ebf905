import shutil

import pytest

from tests.support.releases import cut, small_corpus


@pytest.fixture
def v1(tmp_path, _released_store):
    """The default store has twelve classes of four repositories, released in this folder."""
    return shutil.copytree(_released_store, tmp_path / "classmill-data") / "releases/v1"


@pytest.fixture(scope="session")
def _released_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("CLASSMILL_STORE", str(folder / "classmill-data"))
        patch.setenv("CLASSMILL_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        small_corpus(folder)
        cut("v1", gate=True)
    return folder / "classmill-data"
