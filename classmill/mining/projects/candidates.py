"""What is worth trying in its project, and what each repository is tried with."""

import ast
from dataclasses import replace

from classmill.core.errors import UsageError
from classmill.core.recipes import EnvironmentRecipe, recipes_in
from classmill.core.settings import SETTINGS_FILE, Settings
from classmill.core.sizes import CLASS, METHOD
from classmill.corpus.plan import find_stored
from classmill.mining.candidate import COLUMNS
from classmill.mining.job import MOST_LINES
from classmill.mining.projects.surveyor import Subject
from classmill.problems.code import tree_of
from classmill.proving.mutants import mutants_of, statements_in_methods
from classmill.rewriting.marks import MarkedCode
from classmill.selection.pool import Pool
from classmill.store.results import Row
from classmill.store.store import Store

_FEWEST_METHODS, _FEWEST_STATEMENTS, _FEWEST_BRANCHES = 3, 20, 6
_FEWEST_MUTANTS = 2
_CHOICES = (
    *(ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match),
    *(ast.For, ast.AsyncFor, ast.While, ast.comprehension),
)
_OF_A_REPOSITORY = ("kind", "repository_name", "url", "revision", "committed_at")


def narrow(pool: Pool, size: str = CLASS) -> None:
    """A component starts from a class."""
    pool.keep("build_output", "NOT regexp_matches(file_path, '(^|/)build/(lib|bdist)')")
    if size == METHOD:
        _narrow_to_methods(pool)
        return
    if size == CLASS:
        pool.keep("too_large", f"CountLine <= {MOST_LINES}")
    pool.keep("few_methods", f"CountDeclMethod >= {_FEWEST_METHODS if size == CLASS else 2}")
    pool.load()
    is_trivial = _is_trivial if size == CLASS else _has_no_logic
    pool.drop("trivial", {row["class_id"] for row in pool.rows if is_trivial(row)})


def _narrow_to_methods(pool: Pool) -> None:
    pool.keep("no_method", "CountDeclMethod >= 1")
    pool.load()
    pool.turn_to_methods()
    pool.drop("trivial", {row["class_id"] for row in pool.rows if _has_no_logic(row)})
    long = (row for row in pool.rows if row["human_written_code"].count("\n") >= MOST_LINES)
    pool.drop("too_large", {row["class_id"] for row in long})
    pool.date_methods()


def _has_no_logic(row: Row) -> bool:
    """Logic is a choice or a loop, and ways to get that wrong."""
    if (tree := tree_of(code := row["human_written_code"])) is None:
        return True
    statements = statements_in_methods(tree)
    if not any(isinstance(node, _CHOICES) for one in statements for node in ast.walk(one)):
        return True
    return bool(row.get("method")) and len(mutants_of(MarkedCode(code))) < _FEWEST_MUTANTS


def _is_trivial(row: Row) -> bool:
    if row["CountStmt"] < _FEWEST_STATEMENTS:
        return True
    return len(MarkedCode(row["human_written_code"]).branches) < _FEWEST_BRANCHES


class Subjects:
    def __init__(self, store: Store, settings: Settings) -> None:
        if settings.python or settings.image:
            raise UsageError(
                "Each project gets its own environment. Leave out --python and --image."
            )
        # A folder must mean the same on a cluster's workers, whatever their working folder.
        self._settings = replace(settings, store=store.location)
        self._recipes: dict[str, EnvironmentRecipe] = {}
        self.warnings: list[str] = []
        manifest = store.manifest()
        for written, recipe in recipes_in(settings.recipes).items():
            try:
                name = manifest["repositories"][find_stored(manifest, written, settings)]["name"]
            except UsageError:
                self.warnings.append(
                    f"{SETTINGS_FILE} has a recipe for {written}, which is not in the store."
                )
                continue
            if self._recipes.setdefault(name, recipe) is not recipe:
                raise UsageError(f"{SETTINGS_FILE} has two recipes for {name}.")

    def of(self, repository: Row, rows: list[Row], size: str = CLASS) -> Subject:
        columns = (*COLUMNS, "start_line", "dependency_level", "new_after", "method")
        return Subject(
            self._settings,
            {column: repository[column] for column in _OF_A_REPOSITORY},
            [{column: row.get(column) for column in columns} for row in rows],
            self._recipes.get(repository["repository_name"], EnvironmentRecipe()),
            size,
        )
