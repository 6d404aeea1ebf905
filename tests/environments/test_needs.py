import platform
from datetime import datetime

import pytest
from pypi_simple import DistributionPackage

from classmill.core.errors import SetupError
from classmill.environments.declarations import Declarations
from classmill.environments.layout import TreeLayout
from classmill.environments.locks import lock_of
from classmill.environments.needs import Breadth, Needs, lists_in
from classmill.environments.pythons import choose_python
from classmill.environments.relay import as_it_stood


def walked(files, requires=(), imports="", root="", **options):
    """The needs, and the folders that were taken."""
    tests = {f"{root}tests/test_it.py": f"{imports}\ndef test_it(): pass\n"}
    files = {**tests, f"{root}setup.py": "setup(name='own')", **files}
    layout, taken = TreeLayout({path: text.encode() for path, text in files.items()}), []

    def take(folder):
        taken.append(folder)
        return lists_in(requires) if folder == root else layout.declared(folder).stated_lists()

    found = Needs(layout, take, **options)
    found.add_project(root)
    found.add_tests(root, [root])
    return found, taken


def needs(*arguments, **options):
    return walked(*arguments, **options)[0].wanted


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[dependency-groups]\ntest = [{include-group = "b"}]\nb = ["aid>=1.2"]'},
        {"pyproject.toml": '[tool.poetry.group.testing.dependencies]\naid = {version = ">=1.2"}'},
        {"pyproject.toml": '[tool.hatch.envs.hatch-test]\nextra-dependencies = ["aid>=1.2"]'},
        {"pyproject.toml": '[tool.tox.env_run_base]\ndeps = ["aid>=1.2"]'},
        {
            "tox.ini": "[testenv]\ndeps =\n  py27: other\n  -r{toxinidir}/a/b.txt",
            "a/b.txt": "aid>=1.2",
        },
        {
            "requirements/test.txt": "-r b.txt\n-r test.txt",
            "requirements/b.txt": "Aid >= 1.2 # why",
        },
        {
            "test-requirements.txt": "aid>=1.2 \\\n  --hash=sha256:0\nflake8\npytest<4\n-e .\nx @ https://x"
        },
        {
            "pyproject.toml": '[dependency-groups]\n"a.b" = ["aid>=1.2"]\n'
            'test = [{include-group = "A_b"}]'
        },
        {"pyproject.toml": '[dependency-groups]\ndev = ["aid>=1.2", "ruff"]\ndocs = ["other"]'},
        {"tox.toml": '[env_run_base]\ndeps = ["aid>=1.2"]'},
        {"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = "[testenv]\\ndeps = aid>=1.2"'},
        {"tox.ini": "[base]\ndeps = aid>=1.2\n[testenv]\ndeps =\n  {[base]deps}"},
        {
            "tox.ini": "[testenv]\ndependency_groups = ci",
            "pyproject.toml": '[dependency-groups]\nci = ["aid>=1.2"]',
        },
        {"hatch.toml": '[envs.test]\ndependencies = ["aid>=1.2"]'},
        {"setup.py": "needs = ['aid>=1.2']\nsetup(tests_require=needs)"},
        {"setup.cfg": "[options]\ntests_require =\n  aid>=1.2\n  pytest-cov"},
    ],
)
def test_each_way_to_declare_a_need(files):
    assert needs(files) == ["aid>=1.2"]


@pytest.mark.parametrize(
    ("path", "is_read"),
    [
        ("test-requirements-2.6.txt", False),
        ("requirements/test-py27.txt", False),
        ("test_requirements_Python2.txt", False),
        ("test-requirements-py3.txt", True),
        ("test-requirements-numpy2.txt", True),
    ],
)
def test_a_list_for_python_2_is_left_out(path, is_read):
    assert needs({path: "aid<3"}) == ["aid<3"] * is_read


def test_of_other_lists_only_what_the_tests_use_is_taken():
    requires = [
        f'{name}; extra == "{extra}"'
        for name, extra in {
            "own[fast]": "tests",
            "aid": "fast",
            "pyyaml": "all",
            "torch": "all",
            "pytest-mock": "dev",
            "spyder": "dev",
        }.items()
    ]
    found = [line.partition(";")[0] for line in needs({}, requires, "def f():\n    import yaml")]
    assert found == ["aid", "pyyaml", "pytest-mock"]
    found = needs({}, requires, breadth=Breadth.LIKELY)
    assert [line.partition(";")[0] for line in found] == ["aid", "pytest-mock", "spyder"]
    hatch = {"hatch.toml": '[envs.hatch-test]\nfeatures = ["all"]'}
    assert any(line.startswith("torch") for line in needs(hatch, requires))


@pytest.mark.parametrize(
    ("stated", "lines"),
    [
        ('"^1.0b1"', ["aid<2.0,>=1.0b1"]),
        ('"^1.2,!=1.3"', ["aid!=1.3,<2.0,>=1.2"]),
        (
            '{version = "~1.2", extras = ["fast"], markers = "os_name == \'posix\'"}',
            ['aid[fast]<1.3,>=1.2; os_name == "posix"'],
        ),
        (
            '[{version = "1", python = "<3.9"}, {version = "2", python = ">=3.9"}]',
            ['aid==1; python_version < "3.9"', 'aid==2; python_version >= "3.9"'],
        ),
        ('{git = "https://example.invalid/aid"}', []),
    ],
)
def test_poetrys_requirements_are_kept_whole(stated, lines):
    assert (
        needs({"pyproject.toml": f"[tool.poetry.group.test.dependencies]\naid = {stated}"}) == lines
    )


@pytest.mark.parametrize(
    "files",
    [
        {"requirements-test.txt": "-e ./libs/x"},
        {"requirements-test.txt": "libs_x @ {root:uri}/libs/x"},
        {"pyproject.toml": '[dependency-groups]\ntest = ["Libs.X>=9"]'},
        {"pyproject.toml": '[tool.poetry.group.test.dependencies]\nlibs-x = {path = "libs/x"}'},
    ],
)
def test_what_the_tree_holds_is_taken_from_it(files):
    held = {"libs/x/pyproject.toml": '[project]\nname = "libs-x"\ndependencies = ["aid"]'}
    found, taken = walked(files | held)
    assert (taken, found.wanted) == (["", "libs/x/"], ["aid"])


def test_a_path_outside_the_tree_is_asked_of_no_index():
    sources = '[tool.uv.sources]\nout = {path = "../out"}\nfar = {git = "https://example.invalid"}'
    found, taken = walked({"pyproject.toml": sources}, ["out", "far"])
    assert (taken, found.elsewhere, len(found.essential)) == ([""], {"out", "far"}, 1)


def test_a_package_of_a_monorepo_has_the_groups_of_its_top():
    top = {"pyproject.toml": '[dependency-groups]\ndev = ["aid"]'}
    assert needs(top, root="libs/a/") == ["aid"]


def test_a_missing_name_only_chooses_among_what_is_declared():
    files = {"pyproject.toml": '[dependency-groups]\nweb = ["python-aid", "more"]\nx = ["other"]'}
    assert needs(files, breadth=Breadth.LIKELY, missing=["aid", "evil"]) == ["python-aid", "more"]


def test_the_variables_that_tox_sets():
    text = "[testenv]\nsetenv =\n  A = 1\n  B={toxinidir}/b\n  C={env:C:c}\n  D={envdir}\n  PATH=/"
    found = Declarations({"tox.ini": text.encode()}, "").runners.variables
    assert found == {"A": "1", "B": "{root}/b", "C": "c"}


HASH = "0" * 64


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "uv.lock",
            f'[[package]]\nname = "aid"\nversion = "1.2"\nwheels = [{{hash = "sha256:{HASH}"}}]',
        ),
        (
            "poetry.lock",
            f'[[package]]\nname = "Aid"\nversion = "1.2"\nfiles = [{{hash = "sha256:{HASH}"}}]',
        ),
        (
            "pylock.toml",
            f'[[packages]]\nname = "aid"\nversion = "1.2"\nsdist.hashes.sha256 = "{HASH}"',
        ),
        ("requirements.txt", f"# pinned\naid==1.2 \\\n  --hash=sha256:{HASH}\n-e ."),
    ],
)
def test_each_kind_of_lock(path, text):
    lock = lock_of({path: text.encode()}, "", "own")
    assert {str(version): own for version, own in lock.versions["aid"].items()} == {"1.2": {HASH}}


def test_an_omission_is_repaired_from_the_table_and_never_by_its_name():
    imports = (
        "import mock, os\nimport evil\nfrom dateutil import tz\nimport six\n@pytest.mark.asyncio"
    )
    assert needs({"six.py": ""}, imports=imports) == ["python-dateutil", "mock", "pytest-asyncio"]


@pytest.mark.parametrize(
    ("files", "allowed"),
    [
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"'}, "<4.0,>=3.9"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.8,<3.11"'}, "<3.11,>=3.8"),
        ({"setup.py": "setup(python_requires='>=3.7')"}, ">=3.7"),
        ({"PKG-INFO": "Requires-Python: >=3.6.*", "pyproject.toml": "not = toml = at all"}, ""),
    ],
)
def test_the_pythons_that_a_project_allows(files, allowed):
    files = {path: text.encode() for path, text in files.items()}
    assert Declarations(files, "").allowed_pythons() == allowed


def test_a_python_that_cannot_be_had_is_named():
    with pytest.raises(SetupError, match=r"needs Python ==3.9.99, .*uv python install 3.9"):
        choose_python("==3.9.99", None)
    with pytest.raises(SetupError, match="needs Python <3"):
        choose_python("<3", None)


def test_the_index_as_it_stood():
    here = f"linux_{platform.machine()}"

    def visible(name, files, year):
        listed = [
            DistributionPackage.from_json_data(
                {
                    "filename": f"x-{one}".replace("HERE", here),
                    "url": "",
                    "hashes": {},
                    "upload-time": f"{when}-01-01T00:00:00Z",
                },
                "x",
            )
            for one, when in files.items()
        ]
        return sorted(
            one.filename[2:].replace(here, "HERE")
            for one in as_it_stood(listed, name, datetime(year, 6, 1), 11)
        )

    plain = {"1.tar.gz": 2015, "2-py3-none-any.whl": 2020, "3.tar.gz": 2025}
    assert visible("x", plain, 2016) == visible("x", plain, 2010) == ["1.tar.gz"]
    assert visible("pytest", plain, 2016) == ["1.tar.gz", "2-py3-none-any.whl"]
    compiled = {
        "1-cp36-cp36m-HERE.whl": 2017,
        "1.tar.gz": 2017,
        "2-cp311-cp311-HERE.whl": 2023,
        "3-cp311-cp311-HERE.whl": 2024,
    }
    assert visible("x", compiled, 2018) == ["1-cp36-cp36m-HERE.whl", "2-cp311-cp311-HERE.whl"]
    elsewhere = {"1.tar.gz": 2015, "2.tar.gz": 2024, "2-cp311-cp311-win_amd64.whl": 2024}
    assert visible("x", elsewhere, 2026) == ["1.tar.gz", "2.tar.gz"]


def test_the_newest_python_that_a_project_is_known_to_work_with():
    def wheels(name, *tags):
        listed = ", ".join(f'{{url = "{name}-1-{tag}-manylinux1_x86_64.whl"}}' for tag in tags)
        return f'[[package]]\nname = "{name}"\nversion = "1"\nwheels = [{listed}]\n'

    text = wheels("a", "cp312-cp312", "cp313-cp313") + wheels("b", "cp39-cp39", "cp310-abi3")
    assert lock_of({"uv.lock": text.encode()}, "", "own").newest_python() == 13
    named = {"setup.cfg": b"Language :: Python :: 3.9\nLanguage :: Python :: 3.12"}
    assert Declarations(named, "").newest_python() == 12
    assert Declarations(named | {".python-version": b"3.11.4\n"}, "").newest_python() == 11
