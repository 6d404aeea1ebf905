"""The jobs that a harness gives to a sandbox, and the events that come back."""

from __future__ import annotations

from dataclasses import field
from typing import Dict, List, Mapping, Optional

from classmill.core.inside.tagging import Message
from classmill.harness.inside.outcomes import Outcome

Files = Mapping[str, Optional[bytes]]  # by path; None where a file is deleted


# The keys of the reference's signs, by test. None for the reference itself.
Excused = Optional[Dict[str, List[str]]]


class RunTests(Message):
    """Lay the files over a fresh tree, and run groups of tests under the guards."""

    files: Files
    cut_paths: list[str]
    groups: list[str]
    is_reordered: bool
    stops_early: bool  # at the first test that does not pass
    stops_at_a_timeout: bool


class RunInModule(RunTests):
    test: str | None = None  # None where the tests follow the answer's lines, with no guard
    answer_lines: int | None = None
    preamble: str = ""  # run first, in the same names
    postamble: str = ""  # run after the code, in the same names
    test_preamble: str = ""
    defined: list[str] = field(default_factory=list)  # only these may hide a builtin from the tests
    shares_globals: bool = False
    loads_for_each_class: bool = False
    excused: Excused = None


class RunInProject(RunTests):
    tests: dict[str, list[str]]  # by group, which is their file
    needs_the_cut: bool = True  # then a test that has not imported it does not pass
    excused: Excused = None
    may_plant: bool = True  # whether to look for the answer's code in libraries


class GroupBegan(Message):
    listed: list[str]
    ending: str | None = None  # where it cannot run: missing or load_error
    error: Outcome | None = None


class TestEnded(Message):
    test: str
    outcome: Outcome


class GroupEnded(Message):
    pass


class LoadFailed(Message):
    error: Outcome


class ModulesUsed(Message):
    """What one file of tests has imported from outside the project."""

    path: str
    names: list[str]


class Module(Message):
    """A reference in three parts, of which `code` is the cut, with its tests."""

    before: str
    code: str
    after: str
    test: str
    shares_globals: bool
    forbids_harm: bool


class TraceInModule(Message):
    module: Module
    seconds: float
    tests: list[str]


class CatchInModule(Message):
    module: Module
    seconds: dict[str, float]  # that each test takes on the reference
    wanted: list[str]
    edits: list[tuple[int, int, str, list[str]]]  # each with the tests that reach it


class TraceInProject(Message):
    files: Files
    marks: int
    seconds: float
    is_each_alone: bool
    tests: list[str]


class CatchInProject(Message):
    files: Files
    seconds: dict[str, float]
    wanted: list[str]
    tries_all: bool
    edits: list[tuple[int, list[str]]]  # the number of each switch, with the tests that reach it


class Traced(Message):
    passed: bool
    marks: list[int]
    seconds: float
    hung: bool
    harm: str | None = None
    outside: str | None = None
    accident: str | None = None
    at_import: list[int] = field(default_factory=list)


class Caught(Message):
    killer: str | None
    is_valid: bool = True
    hung: bool = False


class SurveySuite(Message):
    files: Files
    marks: int
    test_files: list[str]
    package: str | None  # imported once for all of them
    budget: float
    test_seconds: float
    only_compiles: bool = False
    done: dict[str, int] = field(
        default_factory=dict
    )  # the tests of each file that have run before


class FileCollected(Message):
    path: str
    errors: list[Outcome]
    tests: int


class TestSurveyed(TestEnded):
    packed_marks: bytes  # compressed: a byte for each mark
    imported: list[str]  # the tree's files that are imported by now; empty if those are as before
    has_children: bool  # whether a process has been started, which may import any file


class TestStopped(Message):
    """It hung, or ended its process."""

    hung: bool = True
    path: str = ""  # of its file, in a survey


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]
