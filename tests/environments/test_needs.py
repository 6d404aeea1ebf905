from datetime import datetime

import pytest
from pypi_simple import DistributionPackage

from classmill.core.errors import SetupError
from classmill.environments.declarations import Declarations
from classmill.environments.needs import needs_of
from classmill.environments.pythons import choose_python
from classmill.environments.relay import as_it_stood


def needs(files, requires=(), imports=""):
    files = {"tests/test_it.py": f"{imports}\ndef test_it(): pass\n", "setup.py": "#", **files}
    files = {path: text.encode() for path, text in files.items()}
    return needs_of(files, Declarations(files, ""), "own", list(requires))[1]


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


def test_an_omission_is_repaired_from_the_table_and_never_by_its_name():
    imports = (
        "import mock, os\nimport evil\nfrom dateutil import tz\nimport six\n@pytest.mark.asyncio"
    )
    assert needs({"six.py": ""}, imports=imports) == ["python-dateutil", "mock", "pytest-asyncio"]


@pytest.mark.parametrize(
    ("files", "allowed"),
    [
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"'}, "==3.*,>=3.9"),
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
    def visible(name, files, year):
        listed = [
            DistributionPackage.from_json_data(
                {
                    "filename": f"x-{one}",
                    "url": "",
                    "hashes": {},
                    "upload-time": f"{when}-01-01T00:00:00Z",
                },
                "x",
            )
            for one, when in files.items()
        ]
        return [one.filename[2:] for one in as_it_stood(listed, name, datetime(year, 6, 1), 11)]

    plain = {"1.tar.gz": 2015, "2-py3-none-any.whl": 2020, "3.tar.gz": 2025}
    assert visible("x", plain, 2016) == visible("x", plain, 2010) == ["1.tar.gz"]
    assert visible("pytest", plain, 2016) == ["1.tar.gz", "2-py3-none-any.whl"]
    compiled = {
        "1-cp36-cp36m-linux.whl": 2017,
        "1.tar.gz": 2017,
        "2-cp311-cp311-linux.whl": 2023,
        "3-cp311-cp311-linux.whl": 2024,
    }
    assert visible("x", compiled, 2018) == ["1-cp36-cp36m-linux.whl", "2-cp311-cp311-linux.whl"]
