"""A proof belongs to its text. In a file, a seal says which text that is."""

from dataclasses import replace

from classmill.core.jsonfiles import Record
from classmill.problems.formats.classeval import core_fields, problem_from, record_of
from classmill.problems.problem import Problem, Proof
from classmill.store.journal import digest

_SEAL = "proof_of"


def _seal_of(problem: Problem) -> str:
    texts = [value for name, value in core_fields(problem).items() if name != "task_id"]
    return digest([texts, problem.notes, problem.proof])


def sealed_record(problem: Problem) -> Record:
    return record_of(problem) | ({} if problem.proof == Proof() else {_SEAL: _seal_of(problem)})


def problem_in_file(record: Record, place: str) -> Problem:
    problem = problem_from({name: record[name] for name in record if name != _SEAL}, place)
    return problem if record.get(_SEAL) == _seal_of(problem) else without_proof(problem)


def without_proof(problem: Problem) -> Problem:
    """The figures are shown nowhere, but stay in its record, and so in its hash."""
    stated = {name: one for name, one in record_of(problem).items() if name in vars(Proof())}
    return replace(problem, proof=Proof(), verbatim=problem.verbatim | stated)
