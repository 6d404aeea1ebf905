"""Choose the problems that an export may hold. Each that it may not has its reason."""

from collections.abc import Callable, Collection
from contextlib import closing

from classmill.core.errors import ClassmillError, UsageError
from classmill.core.settings import Settings
from classmill.environments.records import load_blueprint, load_tree
from classmill.extract.pool import ParserPool
from classmill.problems.ledger import REMOVED, Ledger
from classmill.screening.problem_secrets import secrets_in
from classmill.screening.terms import Terms
from classmill.screening.trees import Findings, inspect_tree, secrets_of_variables
from classmill.store.results import Row
from classmill.store.store import Store

_Refusal = tuple[str, str]  # its kind and its reason


def screened(
    store: Store,
    settings: Settings,
    ledger: Ledger,
    terms: Terms,
    cleared: Collection[str],
    tell: Callable[[str], None],
    spares_own: bool = False,
) -> list[Row]:
    """A row for each that is withheld. `cleared` are repositories whose secrets are no secrets.

    With `spares_own`, a problem that names no source, as of a user's file, needs no licence.
    """
    known = {name.lower() for problem in ledger.problems for name in problem.repositories}
    if strangers := [name for name in cleared if name.lower() not in known]:
        raise UsageError(f"--allow-secret: {ledger.name} has no problem from {strangers[0]}.")
    removed = {row["task_id"]: row["reason"] for row in ledger.retired if row["kind"] == REMOVED}
    trees: dict[str, Findings] = {}
    found, cleared = [], {name.lower() for name in cleared}
    with closing(ParserPool(settings.worker_count)) as parsers:
        for problem, secret in zip(ledger.problems, secrets_in(ledger.problems), strict=True):
            names = problem.repositories
            is_cleared = bool(names) and cleared.issuperset(map(str.lower, names))
            refusal = terms.refusal(problem.provenance.license, *names)
            if spares_own and not (names or problem.provenance.license):
                refusal = None
            if problem.task_id in removed:
                refusal = REMOVED, removed[problem.task_id]
            elif secret and not (refusal or is_cleared):
                refusal = "secret", f"it holds a secret: {secret}"
            if (key := problem.home.environment_id) and not refusal:
                if key not in trees:
                    tell(f"screening {', '.join(names)}")
                    trees[key] = inspect_tree(load_tree(store, key), parsers, settings.file_timeout)
                    trees[key]["secrets"] |= secrets_of_variables(
                        load_blueprint(store, key).variables
                    )
                refusal = _of_tree(trees[key], terms, is_cleared)
            if refusal:
                whose = {"task_id": problem.task_id, "repository_name": ", ".join(names) or None}
                found.append(whose | {"kind": refusal[0], "reason": refusal[1]})
    if {one.task_id for one in ledger.standing()} <= {row["task_id"] for row in found} and found:
        raise ClassmillError(
            f"No problem of {ledger.name} may be shared. {found[0]['task_id']}: "
            f"{found[0]['reason']}. See --allow-license and --allow-secret."
        )
    return found


def _of_tree(findings: Findings, terms: Terms, is_cleared: bool) -> _Refusal | None:
    licenses = findings["licenses"].items()
    if refused := [f"{name} ({path})" for name, path in licenses if not terms.allows(name)]:
        return "license", f"its tree has a licence that is not allowed: {_some(refused)}"
    if findings["secrets"] and not is_cleared:
        secrets = [f"{kind} ({path})" for path, kind in findings["secrets"].items()]
        return "secret", f"its tree holds a secret: {_some(secrets)}"
    return None


def _some(texts: list[str], shown: int = 5) -> str:
    return ", ".join(texts[:shown]) + (f" and {len(texts) - shown:,} more" * (len(texts) > shown))
