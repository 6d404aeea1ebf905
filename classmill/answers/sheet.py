"""What a solver starts from, and the answer that a reply, a patch or some files make of that."""

import ast
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from classmill.answers.diffs import apply_diff
from classmill.answers.inside.answer import Answer, Flaw
from classmill.answers.placing import definition_for, owner_of, placed
from classmill.answers.replies.code import find_code
from classmill.answers.replies.files import files_in
from classmill.answers.replies.methods import method_program
from classmill.core.errors import UnreadableFileError
from classmill.core.sizes import CLASS, COMPONENT
from classmill.extract.syntax.decode import decode
from classmill.extract.syntax.validity import compiles
from classmill.extract.text import SourceText
from classmill.harness.inside.jobs import Files
from classmill.problems.code import as_file, class_source, find_class, methods_of, tree_of
from classmill.problems.copies import copies_of
from classmill.problems.cutting import filled, place_of
from classmill.problems.inside.places import Place
from classmill.problems.names import supplied
from classmill.problems.problem import MODULE_FILE, InProject, Problem
from classmill.problems.skeletons import stub_of


@dataclass(frozen=True)
class Programs:
    """What was taken from a reply: a program for each of `owners_of` its problem."""

    codes: tuple[str, ...]
    modules: tuple[tuple[str, str], ...] = ()  # other files that those import, by path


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
    shown = (hole for hole in problem.holes if hole.is_shown)
    return list(dict.fromkeys((hole.path, hole.name.partition(".")[0]) for hole in shown))


def programs_in(reply: str, problem: Problem) -> Programs:
    """For a problem in a project. The program of an owner that the reply lacks is empty."""
    if problem.size == COMPONENT:
        wanted: dict[str, dict[str, list[str]]] = {}
        for hole in (one for one in problem.holes if one.is_shown):
            owner, *_ = names = hole.name.split(".")
            wanted.setdefault(hole.path, {}).setdefault(owner, []).extend(names)
        found = files_in(reply, wanted)
        codes = tuple(found.programs.get(owner, "") for owner in owners_of(problem))
        return Programs(codes, tuple(found.modules.items()))
    (hole,), owner = problem.holes, problem.class_name
    node = find_class(problem.skeleton, owner)
    if problem.method and node:
        members = {name for one in node.body for name in supplied(one, owner)}
        if program := method_program(reply, owner, hole.stub, members):
            return Programs((program,))
    methods = [problem.method] if problem.method else methods_of(node)
    return Programs((find_code(reply, owner, methods, ()),))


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
        return [place_of(self._tree, hole) for hole in self._holes if hole.is_shown]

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
            answer = self._from_programs(given.codes)
            # One that the project has is only quoted, and often abridged.
            new = {path: as_file(code) for path, code in given.modules if path not in self._tree}
            return replace(answer, files=answer.files | new)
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
            if not code and any(codes):  # its stub stays, and the rest may earn partial credit
                continue
            own = [p for p in self.places if (p.path, p.name.partition(".")[0]) == (path, owner)]
            if (tree := tree_of(code)) is None or not compiles(code):
                answer.flaws[path] = Flaw("syntax", "SyntaxError: it is not valid Python")
            elif absent := [place for place in own if definition_for(place, tree) is None]:
                answer.flaws[path] = Flaw("structure", absent[0].absence)
            else:
                data = answer.files.get(path) or self.start[path]
                answer.files[path] = placed(data, own, code, [name for _, name in owners])
        if not answer.flaws and self._problem.size != CLASS:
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

    def cut_in(self, answer: Answer) -> str:
        """What is compared with the reference: the class, or else the definitions in its holes."""
        if self._problem.size == CLASS:
            return class_source(answer.code, self._problem.class_name)
        if answer.flaws:
            return answer.code
        parts = []
        for place in self.places:
            text = text_of(answer.files.get(place.path, self.start[place.path]) or b"")
            if (module := tree_of(text)) and (node := place.node_in(module)):
                parts.append(SourceText(text).statement(node))
        return "\n".join(parts)

    def reference_cut(self) -> str:
        return self.cut_in(Answer(dict(self.reference()), code=self._problem.solution_code))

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
