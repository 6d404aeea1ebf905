"""Make stores that can be released, and cut releases through the library."""

import json
from contextlib import closing, contextmanager
from importlib.metadata import distribution

import classmill
from classmill.core.settings import load_settings
from classmill.extract.pool import ParserPool
from classmill.release.cut import Cut
from classmill.release.options import ReleaseOptions
from classmill.release.sealing import staging
from classmill.screening.gate import GateResult
from tests.support.stores import fill_store, open_store

MIT = {"LICENSE": "SPDX-License-Identifier: MIT\n"}


def large_class(name, tier="full", words=30):
    """Two of different names have only keywords and punctuation in common."""
    head = f'    """About {name}."""\n\n' if tier != "none" else ""
    doc = f'        """Run {name}."""\n' if tier == "full" else ""
    steps = "".join(f"        self.{name.lower()}_{n} = value\n" for n in range(words))
    return f"class {name}:\n{head}    def run(self, value):\n{doc}{steps}"


def licensed_store(folder, repositories):
    """`repositories` maps a name to its files, or to the text of its one file."""
    files = {n: {"m.py": f} if isinstance(f, str) else f for n, f in repositories.items()}
    return fill_store(folder, {name: MIT | own for name, own in files.items()})


def small_corpus(folder, repositories=4, each=3):
    tiers = ("full", "partial", "none")
    return licensed_store(
        folder,
        {
            f"r{r}": "\n\n".join(large_class(f"C{r}x{n}", tiers[n % 3]) for n in range(each))
            for r in range(repositories)
        },
    )


def installed_files(package):
    """The code and licences of a real package in this environment."""
    files = distribution(package).files
    wanted = (f for f in files if f.suffix == ".py" or "dist-info" in f.parts[0])
    return {str(file): file.read_binary() for file in wanted}


@contextmanager
def screened(name="v1", *, opt_out=None, **choices):
    store, settings = open_store(), load_settings(opt_out=opt_out)
    options = ReleaseOptions(name, settings, **choices)
    with staging(store) as folder, closing(ParserPool(1)) as pool:
        one = Cut(store, settings, options, folder, pool, lambda _: None)
        one.screen()
        yield one


def finish(one, gate=False):
    """The gate takes three seconds however few the classes, so a test must ask for it."""
    one.write()
    one.verdict = GateResult(0, [])
    if gate:
        one.gate()
    assert one.verdict.failures == []
    one.seal()
    return one.summary()


def cut(name="v1", gate=False, **choices):
    with screened(name, **choices) as one:
        return finish(one, gate)


def rows_of(release, sql, store=None):
    return classmill.connect(store, release=release).sql(sql).fetchall()


def dropped_of(release="v1"):
    """The reason and the matched class, by bare name."""
    names = dict(classmill.connect().sql("SELECT class_id, name FROM all_classes").fetchall())
    rows = rows_of(release, "SELECT class_id, reason, matched_id FROM dropped")
    return {names[one]: (reason, names.get(match, match)) for one, reason, match in rows}


def manifest_of(release="v1"):
    return json.loads(open_store().backend.read(f"releases/{release}/manifest.json"))
