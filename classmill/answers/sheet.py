"""What a solver starts from, and the answer that a reply, a patch or some files make of that."""

import ast
import re
import textwrap
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from classmill.answers.diffs import apply_diff
from classmill.answers.inside.answer import Answer, Flaw
from classmill.answers.placing import definition_for, owner_of, placed
from classmill.answers.replies.code import find_code
from classmill.answers.replies.marks import without_thinking
from classmill.answers.replies.parts import parts_of
from classmill.core.errors import UnreadableFileError
from classmill.extract.syntax.decode import decode
from classmill.extract.syntax.validity import compiles
from classmill.extract.text import SourceText
from classmill.harness.inside.jobs import Files
from classmill.problems.code import as_file, find_class, methods_of, tree_of
from classmill.problems.copies import copies_of
from classmill.problems.cut import Cut
from classmill.problems.cutting import filled, place_of
from classmill.problems.inside.places import Place
from classmill.problems.problem import MODULE_FILE, InProject, Problem
from classmill.problems.skeletons import stub_of


@dataclass(frozen=True)
class Programs:
    """What was taken from a reply: a program for each of `owners_of` its problem."""

    codes: tuple[str, ...]


@dataclass(frozen=True)
class Patch:
    diff: str


@dataclass(frozen=True)
class Written:
    texts: tuple[tuple[str, str | None], ...]  # by path; None where a file is deleted
    links: tuple[str, ...] = ()


Given = Programs | Patch | Written
SKELETON = Written(())


def owners_of(problem: Problem) -> list[tuple[str, str]]:
    """The path and the name of each top-level definition that is a hole, or holds one."""
    if not isinstance(problem.home, InProject):
        return [(MODULE_FILE, problem.class_name)]
    return list(dict.fromkeys((h.path, h.name.partition(".")[0]) for h in problem.home.cut.holes))


def program_in(reply: str, cut: Cut, owner: str) -> str:
    """Without the owner's `class` line, it is the blocks of the reply that define its holes."""
    names = [hole.name for hole in cut.holes if hole.name.partition(".")[0] == owner]
    functions = [name.rpartition(".")[2] for name in names]
    code = find_code(reply, owner, list(methods_of(find_class(cut.stub, owner))) or functions, ())
    if find_class(code, owner):
        return code
    defines = re.compile(rf"^(?:async )?def (?:{'|'.join(functions)})\b", re.M)
    blocks = map(textwrap.dedent, parts_of(said := without_thinking(reply))[1::2] or [said])
    return "\n".join(filter(defines.search, blocks)) or code


def text_of(data: bytes) -> str:
    try:
        return decode(data)
    except UnreadableFileError:
        return data.decode(errors="replace")


def texts_of(files: Files) -> dict[str, str | None]:
    return {path: None if data is None else text_of(data) for path, data in files.items()}


def module_in(data: bytes) -> ast.Module | None:
    return tree_of(text_of(data))


class Sheet:
    def __init__(self, problem: Problem, tree: Mapping[str, bytes]) -> None:
        self._problem, self._tree, self.paths = problem, tree, problem.home.paths
        self._project = problem.home if isinstance(problem.home, InProject) else None
        self._holes = self._project.cut.holes if self._project else []

    @cached_property
    def places(self) -> list[Place]:
        """A problem that stands alone has none: its whole module is the solver's."""
        return [place_of(self._tree, hole) for hole in self._holes]

    @cached_property
    def emptied(self) -> dict[str, bytes]:
        """The files that a solver gets otherwise than the tree has them."""
        if self._project is None:
            return {MODULE_FILE: as_file(stub_of(self._problem))}
        copies = (one.removeprefix("tree/") for one in copies_of(self._project, self._tree))
        stubbed = filled(self._tree, self._holes, [hole.stub for hole in self._holes])
        return {path: b"" for path in copies if path in self._tree} | stubbed

    @cached_property
    def start(self) -> Mapping[str, bytes]:
        return ChainMap(self.emptied, self._tree)  # type: ignore[arg-type]

    def reference(self) -> Files:
        if self._project is None:
            return {MODULE_FILE: as_file(self._problem.solution_code)}
        return filled(self._tree, self._holes, [hole.code for hole in self._holes])

    def answer(self, given: Given) -> Answer:
        if isinstance(given, Programs):
            return self._from_programs(given.codes)
        if isinstance(given, Patch):
            answer = self._from_patch(given.diff)
        else:
            files = {path: None if text is None else as_file(text) for path, text in given.texts}
            answer = Answer(files, list(given.links))
        return replace(answer, code=self._code_in(answer.files))

    def _from_programs(self, codes: tuple[str, ...]) -> Answer:
        answer, owners = Answer(code="\n".join(codes)), owners_of(self._problem)
        if self._project is None:
            return Answer({MODULE_FILE: as_file(answer.code)}, code=answer.code)
        for (path, owner), code in zip(owners, codes, strict=True):
            own = [p for p in self.places if (p.path, p.name.partition(".")[0]) == (path, owner)]
            if (tree := tree_of(code)) is None or not compiles(code):
                answer.flaws[path] = Flaw("syntax", "SyntaxError: it is not valid Python")
            elif absent := [place for place in own if definition_for(place, tree) is None]:
                answer.flaws[path] = Flaw("structure", absent[0].absence)
            else:
                data = answer.files.get(path) or self.start[path]
                answer.files[path] = placed(data, own, code, [name for _, name in owners])
        if not answer.flaws and any("." in place.name for place in self.places):
            answer.code = self._code_in(answer.files)  # with the part of the class that is given
        return answer

    def _from_patch(self, diff: str) -> Answer:
        files, links, faults = apply_diff(diff, self.start)
        if diff.strip() and not (files or links or faults):
            faults = {self.paths[0]: "the text holds no change to any file"}
        flaws = {
            path: Flaw("patch", f"the patch does not apply to {path}: {why}")
            for path, why in faults.items()
        }
        return Answer(files, links, flaws)

    def _code_in(self, files: Files) -> str:
        """The definitions that hold the cut. Where a file has no holes to find, all its text."""
        parts = []
        for path in self.paths:
            text = text_of(files.get(path, self.start[path]) or b"")
            if self._project and (module := tree_of(text)):
                owners = (owner_of(place, module) for place in self.places if place.path == path)
                statement = SourceText(text).statement
                text = "".join(f"{statement(one)}\n" for one in dict.fromkeys(owners) if one)
            parts.append(text)
        return "".join(parts)
