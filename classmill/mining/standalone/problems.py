"""A candidate and its tests as a problem, with the fields that ClassEval's harness reads."""

import ast
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from classmill.extract.text import SourceText
from classmill.harness.base import Reach
from classmill.mining.candidate import Candidate
from classmill.mining.standalone.suite import Case, CaseGroup, class_text, groups_of, test_file
from classmill.problems import code
from classmill.problems.code import Function
from classmill.problems.names import free_names
from classmill.problems.problem import Anatomy, InModule, Notes, Problem
from classmill.scoring.dependencies import Dependencies
from classmill.selection.sampling import provenance_of, task_id_of
from classmill.store.results import Row


def problem_of(candidate: Candidate, test: str, test_classes: list[str], skeleton: str) -> Problem:
    """The context goes where ClassEval has imports, and what follows the class into the tests."""
    row, before = candidate.row, candidate.row["context"]
    imports = list(map(SourceText(before).statement, code.statements_of(before)))
    after = row["context_after"].strip("\n") + "\n\n\n" if row["context_after"].strip() else ""
    return Problem(
        task_id=task_id_of(row),
        class_name=candidate.name,
        skeleton=skeleton,
        solution_code=candidate.solution,
        home=InModule(after + test, test_classes, imports),
        provenance=provenance_of(row),
        notes=Notes(project_docs=candidate.docs),
        anatomy=Anatomy(call_depth=row["call_depth"], context_after=after),
    )


def problem_with(candidate: Candidate, cases: Sequence[Case]) -> Problem:
    names = [group.name for group in groups_of(cases)]
    return problem_of(candidate, test_file(cases), names, candidate.skeleton)


def anatomy_of(
    problem: Problem, candidate: Candidate, test_classes: Mapping[str, tuple[str, str]]
) -> Anatomy:
    """ClassEval's fields. `test_classes` has a name and a text for each method to be written."""
    shown = code.methods_of(code.find_class(problem.skeleton, candidate.name))
    real = code.methods_of(candidate.node)
    names = [name for name in real if name != "__init__" and name in test_classes]
    dependencies = Dependencies(problem, list(real))
    aliases = code.nodes_in(code.tree_of(candidate.solution) or candidate.node, ast.alias)
    imported = set(map(code.bound_name, aliases))
    in_skeleton = SourceText(problem.skeleton)
    in_source = SourceText(candidate.row["human_written_code"])
    methods: list[Row] = []
    for name in names:
        fields = sorted(dependencies.fields.get(name, ()))
        called = sorted(dependencies.methods.get(name, ()))
        libraries = sorted(free_names(real[name]) & imported)
        description = in_skeleton.statement(shown[name]).removesuffix("pass").rstrip()
        methods.append(
            {
                "method_name": name,
                "method_description": description,
                "test_class": test_classes[name][0],
                "test_code": test_classes[name][1],
                "solution_code": in_source.statement(real[name]),
                "dependencies": {
                    "Standalone": not (fields or called or libraries),
                    "lib_dependencies": libraries,
                    "field_dependencies": [f"self.{one}" for one in fields],
                    "method_dependencies": called,
                },
            }
        )
    docstring = ast.get_docstring(candidate.node)
    written = code.fields_in(real.get("__init__", ast.Pass()), ast.Store)
    return replace(
        problem.anatomy,
        class_description=textwrap.indent(f'"""\n{docstring}\n"""\n', "    ") if docstring else "",
        class_constructor=_constructor(problem.skeleton, candidate.name),
        fields=[f"self.{name}" for name in sorted(written)],
        methods_info=methods,
    )


def _constructor(skeleton: str, name: str) -> str:
    """The class up to its methods: its first line, its attributes and `__init__`."""
    node, lines = code.find_class(skeleton, name), code.lines_of(skeleton)
    assert node is not None
    members = node.body[1:] if ast.get_docstring(node) else node.body
    kept = (one for one in members if not isinstance(one, Function) or one.name == "__init__")
    return code.header_of(node) + "".join(code.source_of(one, lines) + "\n" for one in kept)


def test_class_of_each(
    candidate: Candidate, cases: Sequence[Case], reaches: Mapping[str, Reach], given: list[Function]
) -> dict[str, tuple[str, str]]:
    """Each method's test class: the one named after it, or else that which reaches most of it."""
    groups, marked, found = groups_of(cases), candidate.marked, {}
    reached: dict[CaseGroup, set[int]] = {group: set() for group in groups}
    for case in cases:
        reached[case.group] |= reaches[case.name].marks
    given_lines = {method.lineno for method in given}
    for name in code.methods_of(candidate.node):
        own = {
            mark
            for method in code.outer_functions(candidate.node)
            if method.name == name and method.lineno not in given_lines
            for place, mark in marked.marks.items()
            if (method.lineno, method.col_offset) < place and place[0] <= (method.end_lineno or 0)
        }
        title = f"{candidate.name}Test{name.title().replace('_', '')}"
        if reaching := [group for group in groups if reached[group] & own]:
            best = max(reaching, key=lambda g: (g.name == title, len(reached[g] & own)))
            found[name] = best.name, class_text(best, cases)
    return found
