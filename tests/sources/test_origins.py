import gzip
import io
import os
import tarfile
from contextlib import closing

import pytest

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError
from classmill.core.settings import load_settings
from classmill.sources.archives import read_archive
from classmill.sources.origins import open_origin
from classmill.sources.snapshot import Revision
from classmill.sources.spec import parse_source
from tests.support.package_index import tar_of, zip_of
from tests.support.repositories import Repository, write_files


def read(text, **settings):
    source = parse_source(str(text))
    with closing(open_origin(source, load_settings(**settings), Cancellation())) as origin:
        return origin.read(origin.head())


def reasons(snapshot):
    return {path: skipped.reason for path, skipped in snapshot.skipped.items()}


@pytest.mark.parametrize("in_git", [False, True])
def test_links_and_submodules_are_never_followed(tmp_path, in_git):
    outside = write_files(tmp_path / "outside", {"secret.py": "class Secret: pass"})
    repository = Repository(tmp_path / "code") if in_git else None
    folder = write_files(tmp_path / "code", {"real.py": "x = 1", "dir.py/inner.py": "y = 2"})
    links = {"dangling.py": "nowhere", "loop.py": "loop.py", "out.py": outside / "secret.py"}
    for name, target in {**links, "folder": outside}.items():
        (folder / name).symlink_to(target)
    expected = dict.fromkeys(links, "symlink")
    if repository:
        sha = repository.commit({})
        repository.git("update-index", "--add", "--cacheinfo", f"160000,{sha},sub.py")
        repository.git("commit", "--message=Submodule")
        expected["sub.py"] = "submodule"
    else:
        os.mkfifo(folder / "pipe.py")
        expected["pipe.py"] = "not_a_file"
    snapshot = read(folder)
    assert snapshot.files == {"real.py": b"x = 1", "dir.py/inner.py": b"y = 2"}
    assert reasons(snapshot) == expected


def test_the_size_limit_is_16_mib(tmp_path):
    files = {"fits.py": b"#" * 2**24, "over.py": b"#" * (2**24 + 1)}
    snapshot = read(write_files(tmp_path / "code", files))
    assert (list(snapshot.files), reasons(snapshot)) == (["fits.py"], {"over.py": "too_large"})


def test_a_hanging_remote_is_given_up(git_server):
    repository = git_server.repository("a/b")
    git_server.is_open.clear()
    with pytest.raises(SourceError, match="fetch_timeout"):
        read(repository.url, fetch_timeout=0.5)
    git_server.is_open.set()


def test_the_newest_stable_sdist_is_preferred(index):
    index.publish("p", "1.9", {"old.py": ""})
    index.publish("p", "1.10", {"wheel/w.py": ""}, wheel=True)
    index.publish("p", "1.10", {"src/s.py": ""})
    index.publish("p", "1.11", {"yanked/y.py": ""}, wheel=True, yanked=True)
    index.publish("p", "2.0rc1", {"pre.py": ""})
    assert list(read("pypi:p").files) == ["src/s.py"]
    assert list(read("pypi:p==1.11").files) == ["yanked/y.py"]
    with pytest.raises(SourceError, match="no version 3 of p. The newest is 1.10"):
        read("pypi:p==3")


def test_a_download_is_checked(index):
    index.publish("p", "1", {"m.py": "x = 1"})
    index.files = dict.fromkeys(index.files, tar_of({"p-1/m.py": "x = 2"}))
    with pytest.raises(SourceError, match="checksum"):
        read("pypi:p")


def unpack(data):
    return read_archive(io.BytesIO(data), Revision("1"), load_settings(max_source_mib=1), False)


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../x.py": ""}, "outside"),
        ({"/x.py": ""}, "outside"),
        ({"a\\..\\..\\x.txt": ""}, "outside"),
        ({"a/data.txt": "0" * 2**21}, "unpacks to more than 1 MiB"),
    ],
)
def test_hostile_archives_are_refused(pack, files, cause):
    with pytest.raises(SourceError, match=cause):
        unpack(pack(files))


def test_a_huge_tar_header_is_refused_before_it_is_read():
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 2**32
    with pytest.raises(SourceError, match="unpacks to|damaged"):
        unpack(gzip.compress(header.tobuf(tarfile.GNU_FORMAT)))


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_a_cut_archive_is_not_read_in_part(pack):
    data = pack({f"p/m{number}.py": f"x = {hash(str(number))}" for number in range(300)})
    with pytest.raises(SourceError, match="damaged"):
        unpack(data[: len(data) // 2])
