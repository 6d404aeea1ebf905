"""What dating by pieces and by month costs, beside the dating of the first release.

`python -m perf.dating`. The git sources hold real releases of active packages, one for each month.
"""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

from classmill.core.cancellation import Cancellation
from classmill.core.settings import load_settings
from classmill.sources.lists import read_list
from classmill.sources.origins import open_origin
from classmill.sources.snapshot import Revision
from classmill.sources.spec import parse_source
from perf.measuring import Cost, Report, measure, running_server
from perf.real_code import WORK, fresh_folder, write_files

ROOT = Path(__file__).parents[1]
ACTIVE, CUTOFF = ROOT / "examples" / "active_packages.txt", datetime(2025, 7, 1)
_FIRST_RELEASE, _EVERY = "d323c7a", 3


def _git(folder: Path, *words: str, date: datetime = CUTOFF) -> None:
    who = {"NAME": "Perf", "EMAIL": "perf@example.invalid", "DATE": f"{date.isoformat()}Z"}
    own = {f"GIT_{role}_{key}": who[key] for role in ("AUTHOR", "COMMITTER") for key in who}
    subprocess.run(["git", *words], cwd=folder, env=os.environ | own, check=True)


def replayed(package: str) -> Path:
    """A repository with a commit for the release that stood on the first of each month."""
    source = parse_source(package)
    if (folder := WORK / "replayed" / source.name.removeprefix("pypi:")).exists():
        return folder
    draft = fresh_folder("replaying")
    _git(draft, "init", "--quiet")
    with closing(open_origin(source, load_settings(), Cancellation())) as origin:
        head = origin.head()
        months = (datetime(y, m, 1) for y in range(CUTOFF.year, 2100) for m in range(1, 13))
        stood = [origin.as_of(one) for one in months if CUTOFF <= one < head.committed_at]
        for revision in {r.id: r for r in (*stood, head) if isinstance(r, Revision)}.values():
            _git(draft, "rm", "-r", "--quiet", "--ignore-unmatch", ".")
            write_files(draft, origin.read(revision).files)
            _git(draft, "add", "--all")
            _git(
                draft,
                "commit",
                "-q",
                "--allow-empty",
                "-m",
                revision.id,
                date=revision.committed_at,
            )
    _git(draft, "gc", "--quiet")
    folder.parent.mkdir(exist_ok=True)
    return draft.rename(folder)


def _first_release() -> Path:
    folder = fresh_folder("first-release")
    archive = subprocess.run(
        ["git", "archive", _FIRST_RELEASE], cwd=ROOT, capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def _run(code: Path, store: Path, *words: object) -> Cost:
    command = sys.executable, "-P", "-m", "classmill", *words, "--store", store, "--json"
    return measure(*command, variables={"PYTHONPATH": str(code)})


def _size(store: Path) -> int:
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def compare(report: Report, kind: str, sources: list[object], first_release: Path) -> None:
    """Packages have no target: each month is a download."""
    stores = [fresh_folder(f"dated-{kind}-{name}") for name in ("then", "now")]
    words = "build", *sources, "--updated-after", CUTOFF.date()
    then, now = (
        _run(code, store, *words) for code, store in zip((first_release, ROOT), stores, strict=True)
    )
    print(f"{kind}: {then.wall:.1f} s then and {now.wall:.1f} s now")
    for what, added, limit in (
        ("time", now.wall / then.wall, 50),
        ("CPU time", now.cpu / then.cpu, 50),
        ("size", _size(stores[1]) / _size(stores[0]), 25),
    ):
        most = limit if kind == "git" and what != "CPU time" else float("inf")
        report.at_most(f"{kind}: % added to a dated build's {what}", 100 * (added - 1), most)


def main() -> None:
    report, packages = Report(), [entry.source for entry in read_list(ACTIVE)][::_EVERY]
    copies, first_release = fresh_folder("moving"), _first_release()
    repositories = [shutil.copytree(one, copies / one.name) for one in map(replayed, packages)]
    with running_server():
        compare(report, "git", repositories, first_release)
        with min(repositories[0].rglob("*.py")).open("a") as file:
            file.write("\nCHANGED = True\n")
        _git(repositories[0], "commit", "-qam", "Change", date=datetime.now())
        stores = [WORK / f"dated-git-{name}" for name in ("then", "now")]
        then, now = (
            _run(code, one, "refresh")
            for code, one in zip((first_release, ROOT), stores, strict=True)
        )
        report.at_most(
            "git: % added to a refresh after one commit", 100 * (now.wall / then.wall - 1), 50
        )
        compare(report, "packages", packages, first_release)
    report.finish()


if __name__ == "__main__":
    main()
