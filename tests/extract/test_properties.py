import ast
import gc
import random
import sysconfig
from pathlib import Path

import pytest

from classmill import extract_classes
from classmill.extract.worker import collector_paused
from perf import oracles
from tests.support.programs import random_module

SEEDS = range(300)


def test_source_and_skeleton_keep_the_tree():
    for seed in SEEDS:
        code = random_module(seed)
        assert list(oracles.faults(code, extract_classes(code))) == [], seed


def test_a_skeletons_skeleton_is_itself():
    for seed in SEEDS:
        for row in extract_classes(random_module(seed)):
            skeleton = row["class_skeleton"]
            assert extract_classes(skeleton)[0]["class_skeleton"] == skeleton, seed


def test_extraction_leaves_nothing_for_the_garbage_collector():
    modules = [random_module(seed) for seed in SEEDS[:100]]
    extract_classes(modules[0])  # its imports leave some
    with collector_paused():
        gc.collect()
        for code in modules:
            extract_classes(code)
        assert gc.collect() < len(modules)


def test_line_ends_and_encodings_change_no_row():
    for seed in SEEDS[:100]:
        code = random_module(seed)
        expected = extract_classes(f"#\n{code}".encode())
        for end in ("\n", "\r\n", "\r"):
            for first_line, encoding in ("#", "utf-8-sig"), ("# coding: latin-1", "latin-1"):
                data = f"{first_line}\n{code}".replace("\n", end).encode(encoding)
                assert extract_classes(data) == expected, seed


def test_reformatting_changes_no_fingerprint_and_no_statement_count():
    def facts(code):
        names = ("fingerprint", "CountStmt", "SumCyclomatic", "MaxNesting", "CountDeclMethod")
        return [[row[name] for name in names] for row in extract_classes(code)]

    for seed in SEEDS:
        code = random_module(seed)
        if "else:" not in code:  # `unparse` joins `else: if` into `elif`, which is other code
            assert facts(ast.unparse(ast.parse(code))) == facts(code), seed


def test_a_resolved_context_leaves_no_name_undefined():
    resolved = 0
    for seed in SEEDS:
        for row in extract_classes(random_module(seed)):
            assert oracles.compiles(oracles.module_of(row)), seed
            if row["dependency_level"] != "unresolved":
                resolved += 1
                assert oracles.undefined_names(row) == [], seed
    assert resolved > len(SEEDS)


@pytest.mark.parametrize("seed", range(3))
def test_real_files_of_the_standard_library(seed):
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    for path in random.Random(seed).sample(paths, 12):
        data = path.read_bytes()
        assert list(oracles.faults(data, extract_classes(data))) == [], path
