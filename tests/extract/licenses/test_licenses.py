import re
import textwrap

import pytest

from classmill.extract.licenses.expressions import is_allowed
from classmill.extract.licenses.files import license_of_file, license_of_source
from classmill.extract.licenses.texts import official_text
from tests.support.commands import query
from tests.support.releases import installed_files
from tests.support.repositories import one_class
from tests.support.stores import fill_store

COMMON = "MIT ISC BSD-2-Clause BSD-3-Clause Apache-2.0 MPL-2.0 GPL-2.0-only GPL-3.0-only".split()
COMMON += "AGPL-3.0-only LGPL-2.1-only LGPL-3.0-only Unlicense".split()
GPL = "# You may share it under the terms of the GNU General Public License, version 3 or later.\n"


def commented(text):
    return textwrap.indent(textwrap.fill(text, 70), "# ") + "\n"


@pytest.mark.parametrize("name", COMMON)
def test_a_licence_file_is_known_in_any_layout(name):
    text = "Copyright (c) 2020 The Authors\n\n" + official_text(name)
    assert license_of_file(text.encode()) == name
    assert license_of_file(textwrap.fill(text, 60).replace("\n", "\r\n").encode("utf-16")) == name


def test_a_second_licence_or_an_added_condition_is_not_hidden():
    mit = official_text("MIT")
    assert (
        license_of_file(f"{mit}\n{official_text('GPL-2.0-only')}".encode())
        == "GPL-2.0-only AND MIT"
    )
    restricted = license_of_file(f"{mit}\nFor non-commercial use only.".encode())
    assert restricted == "LicenseRef-Restricted AND MIT"
    aside = f"{mit}\nYou can join it to other software that is released under the GPL."
    assert license_of_file(aside.encode()) == "MIT"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("# SPDX-License-Identifier: apache-2.0 OR MIT", "Apache-2.0 OR MIT"),
        ("# SPDX-License-Identifier: GPL-2.0+", "GPL-2.0-or-later"),
        ("# SPDX-License-Identifier: Ours", "NOASSERTION"),
        (GPL, "GPL-3.0-or-later"),
        (commented(official_text("MIT")), "MIT"),
        ('"""A parser.\n\n:license: BSD-3-Clause\n"""', "BSD-3-Clause"),
        ("# Proprietary and confidential.", "LicenseRef-Restricted"),
        ('"""Tell the GPL from the MIT license."""', None),
        ("# Copyright 2020 The Authors. See the LICENSE file.", None),
    ],
)
def test_a_header(header, expected):
    assert license_of_source(header, header) == expected


def test_a_file_has_its_own_licence_then_its_folders_then_its_repositorys(tmp_path):
    files = {
        "LICENSE.txt": official_text("MIT"),
        "plain.py": one_class("Plain"),
        "headed.py": GPL + one_class("Headed"),
        "names.py": one_class("Names") + 'TAG = "SPDX-License-Identifier: GPL-3.0-only"\n',
        "part/COPYING": official_text("MPL-2.0"),
        "part/deep/m.py": one_class("Nested"),
        "part/own.py": "# SPDX-License-Identifier: ISC\n" + one_class("Tagged"),
        "odd/LICENSE": "Ask us first.",
        "odd/m.py": one_class("Odd"),
        "docs/license.rst": "Licence\n=======\n\n.. literalinclude:: ../LICENSE.txt\n",
        "docs/conf.py": one_class("Documents"),
    }
    declared = {"pyproject.toml": '[project]\nlicense = "Zlib"\n', "m.py": one_class("Declared")}
    fill_store(tmp_path, {"a": files, "b": declared, "c": {"m.py": one_class("Bare")}})
    assert dict(query("SELECT name, license FROM classes")) == {
        **dict.fromkeys(["Plain", "Names", "Documents"], "MIT"),
        "Headed": "GPL-3.0-or-later",
        "Nested": "MPL-2.0",
        "Tagged": "ISC",
        "Odd": "NOASSERTION",
        "Declared": "Zlib",
        "Bare": None,
    }
    assert query("SELECT license FROM repositories ORDER BY repository_name") == [
        ("MIT",),
        ("Zlib",),
        (None,),
    ]


@pytest.mark.parametrize("package", ["click", "httpx", "urllib3", "jinja2", "pytest", "psutil"])
def test_a_real_licence_file_says_what_its_package_declares(package):
    files = {path.rpartition("/")[2]: data for path, data in installed_files(package).items()}
    [text] = [data for name, data in files.items() if name.startswith("LICENSE")]
    declared = re.search(r"^License(?:-Expression)?: (.*)", files["METADATA"].decode(), re.M)
    assert license_of_file(text) == (declared[1] if declared else "BSD-3-Clause")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("MIT OR GPL-3.0-only", True),
        ("MIT AND GPL-3.0-only", False),
        ("GPL-3.0-only AND ISC OR MIT", True),
        ("GPL-3.0-only AND (ISC OR MIT)", False),
        ("MIT WITH LLVM-exception", True),
        ("MIT-advertising", False),
    ],
)
def test_an_expression_is_judged_as_a_whole(expression, expected):
    assert is_allowed(expression, {"mit", "isc"}) is expected
