"""Classes to show a model as examples, which cannot give the answer away."""

from classmill.core.errors import UsageError
from classmill.problems.problem import Problem
from classmill.selection.copies import reference_rows, relatives, tokenised
from classmill.selection.neighbours import TextIndex
from classmill.store.query import connect, literal
from classmill.store.store import Store

_FITS = "CountDeclMethod >= 1 AND CountLine <= 200"
_SPARE = 20


class ExampleFinder:
    """It searches by the skeleton's words alone, as the reference's metrics would be a hint."""

    def __init__(self, store: Store, release: str | None) -> None:
        self._connection = connect(store, release)
        is_whole = "is_top_level" in self._connection.table("classes").columns
        condition = f"{_FITS} AND is_top_level" if is_whole else _FITS
        self._index = TextIndex(self._connection, condition)
        if not self._index.size:
            raise UsageError(
                f"--examples: {release or store.location} has no class to show. "
                "Add some with `classmill build`."
            )

    def for_problem(self, problem: Problem, shown: str, count: int) -> dict[str, str]:
        """The source of each example, by class id, nearest first."""
        own = [problem.provenance.repository_name, *(problem.recipe.repository_names or ())]
        conditions = [f"lower(repository_name) <> lower({literal(name)})" for name in own if name]
        # A class of the same name is often the same class, changed too much to count as a copy.
        conditions.append(f"NOT ends_with('.' || class_name, {literal('.' + problem.class_name)})")
        nearest = [row["class_id"] for row in self._index.nearest(shown, " AND ".join(conditions))]
        reference = tokenised(reference_rows([problem]))
        found: dict[str, str] = {}
        while nearest and len(found) < count:
            ids, nearest = nearest[: count + _SPARE], nearest[count + _SPARE :]
            listed = ", ".join(map(literal, ids))
            rows = self._connection.sql(f"""
                SELECT COLUMNS('^(class_id|name|fingerprint|human_written_code)$')
                FROM classes WHERE class_id IN ({listed})
            """).pl()
            copies = relatives(tokenised(rows), [reference])
            codes = dict(rows.select("class_id", "human_written_code").rows())
            for class_id in ids:
                if class_id not in copies and codes[class_id] not in found.values():
                    found[class_id] = codes[class_id]
        return dict(list(found.items())[:count])
