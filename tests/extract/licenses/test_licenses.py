import ast
import json
import re
import textwrap

import pytest

from classmill.extract.file import extract_text
from classmill.extract.licenses.expressions import is_allowed
from classmill.extract.licenses.files import license_of_file, license_of_source
from classmill.extract.licenses.texts import _templates
from tests.support.benchmarks import CASES
from tests.support.commands import query
from tests.support.releases import installed_files
from tests.support.repositories import Repository, one_class
from tests.support.stores import fill_store

COMMON = "MIT ISC BSD-2-Clause BSD-3-Clause Apache-2.0 MPL-2.0 GPL-2.0-only GPL-3.0-only".split()
COMMON += "AGPL-3.0-only LGPL-2.1-only LGPL-3.0-only Unlicense".split()
GPL = "# You may share it under the terms of the GNU General Public License, version 3 or later.\n"


def official_text(name):
    return _templates().texts[name, "licenseText"]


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
    assert license_of_source(ast.parse(header), header, header).within(None) == expected


def in_an_mit_folder(text):
    return extract_text("m.py", f"{text}\n{one_class('A')}").license.within("MIT")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Licensed under the Acme Source Terms.", "NOASSERTION"),
        ("# Copyright 2020 Acme. Acme Public License", "NOASSERTION"),
        ("# License: Ours", "NOASSERTION"),
        ("# License OPL-1 (https://example.org/licenses.html)", "NOASSERTION"),
        ("# Hippocratic License 2.1", "NOASSERTION"),
        ("# @license Ours", "NOASSERTION"),
        ("# This file is NOT covered by the MIT license of this repository.", "NOASSERTION"),
        ("# Licensed under the MIT License and the Acme License.", "MIT AND NOASSERTION"),
        ("# Copyright 2020 Acme.\n# Confidential. Do not distribute.", "LicenseRef-Restricted"),
        ("# Image loader, licensed under the GNU GPL v3", "GPL-3.0-only"),
        ('"""Parse.\n\nAGPLv3, Acme 2020\n"""', "AGPL-3.0-only"),
        ("import os  # License: GPLv3", "GPL-3.0-only AND MIT"),
        ("# 本代码采用AGPLv3许可证", "AGPL-3.0-only"),
        ("__author__, __license__ = 'A', ['GPL', 'v3']", "GPL-3.0-only"),
        ("# Permission to use this is given to our friends.", "NOASSERTION"),
        ("# Licensed under the EUPL-1.2-or-later", "NOASSERTION"),
        ("# :license: BSD, see LICENSE for details.", "NOASSERTION"),
        ("# (c) Acme. This software may not be sold.", "LicenseRef-Restricted"),
        ("# Released under the WTFPL.", "WTFPL"),
        ("# License LGPL-2.1+", "LGPL-2.1-or-later"),
        ('"""Parse.\n\nLicense\n-------\nGPLv2 or later\n"""', "GPL-2.0-or-later"),
        ("import os\n__license__ = (\n    'AGPL '\n    'v3'\n)", "AGPL-3.0-only"),
        ("# SPDX-License-Identifier: MIT\n# Also under the GPL 2.", "GPL-2.0-only AND MIT"),
        ("import os\n# Adapted from frob, which is GPLv2.", "GPL-2.0-only AND MIT"),
        ("import os\n# SPDX-License-Identifier: MPL-2.0", "MIT AND MPL-2.0"),
        ("# Based on frob, licensed under the ISC licence.", "ISC AND MIT"),
        ("# Copyright 2020 Acme. All rights reserved.", "MIT"),
        ("# Copyright 2020 Acme.\n# For license information, see LICENSE.txt", "MIT"),
        ("# This file is released under the terms of the license in the LICENSE file.", "MIT"),
        ("# Copyright 2020 Acme.\n# License: https://example.org/license.html", "MIT"),
        ('"""A lexer for CDDL.\n\n:copyright: 2020 Acme\n"""', "MIT"),
        ("# Check a driver's license number.", "MIT"),
        ('"""Count the seats that are available under a license."""', "MIT"),
        ("import os\n# Is the package's licence GPL-compatible?", "MIT"),
    ],
)
def test_what_is_not_understood_is_never_the_folders_licence(text, expected):
    assert in_an_mit_folder(text) == expected


def test_the_shared_cases_and_their_kin(tmp_path):
    gpl = "License :: OSI Approved :: GNU General Public License v2 (GPLv2)"
    kin = {
        "cfg": ("setup.cfg", f"[metadata]\nclassifiers =\n    {gpl}\n", "GPL-2.0-only"),
        "script": ("setup.py", "setup(license='LGPLv3')", "LGPL-3.0-only"),
        "poetry": ("pyproject.toml", "[tool.poetry]\nlicense = 'Ours'", "NOASSERTION"),
        "broken": ("pyproject.toml", "[project]\nlicense = GPL", "NOASSERTION"),
        "tools": ("pyproject.toml", "[tool.scan]\nlicense = 'GPL-3.0'", "MIT"),
        "beside": ("m.py.license", "SPDX-License-Identifier: EPL-2.0", "EPL-2.0"),
        "text": ("gpl-3.0.txt", official_text("GPL-3.0-only"), "GPL-3.0-only"),
        "credit": ("COPYRIGHT", "Copyright 2020 Acme", "MIT"),
    }
    cases = [json.loads(line) for line in (CASES / "labels.jsonl").read_text().splitlines()]
    for folder, (name, text, expected) in kin.items():
        files = {f"{folder}/{name}": text, f"{folder}/m.py": one_class("A")}
        own = {"file_path": f"{folder}/m.py", "column": "license", "matches": f"^{expected}$"}
        cases.append({"files": files, **own})
    up = {"files": {"up/m.py": one_class("A")}, "links": {"up/LICENSE": "../LICENSE"}}
    cases.append(up | {"file_path": "up/m.py", "column": "license", "matches": "^MIT$"})
    repository = Repository(tmp_path / "code" / "r")
    for path, target in (link for case in cases for link in case.get("links", {}).items()):
        (repository.path / path).parent.mkdir(exist_ok=True)
        (repository.path / path).symlink_to(target)
    files = {path: text for case in cases for path, text in case["files"].items()}
    repository.commit(files | {"LICENSE": official_text("MIT")})
    fill_store(tmp_path, {"r": {}})
    columns = "{'license': license, 'excluded_reason': excluded_reason}"
    rows = query(f"SELECT file_path, {columns} FROM all_classes")
    found = [(case, dict(rows)[case["file_path"]][case["column"]] or "") for case in cases]
    assert {c["file_path"]: one for c, one in found if not re.search(c["matches"], one)} == {}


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
