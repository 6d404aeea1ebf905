"""Which classes are worth trying in their projects, and what each repository is tried with."""

from dataclasses import replace

from classmill.core.errors import UsageError
from classmill.core.recipes import EnvironmentRecipe, recipes_in
from classmill.core.settings import SETTINGS_FILE, Settings
from classmill.corpus.plan import find_stored
from classmill.mining.candidate import COLUMNS
from classmill.mining.job import MOST_LINES
from classmill.mining.projects.surveyor import Subject
from classmill.rewriting.marks import MarkedCode
from classmill.selection.pool import Pool
from classmill.store.results import Row
from classmill.store.store import Store

_FEWEST_METHODS, _FEWEST_STATEMENTS, _FEWEST_BRANCHES = 3, 20, 6
_OF_A_REPOSITORY = ("kind", "repository_name", "url", "revision", "committed_at")


def narrow(pool: Pool) -> None:
    pool.keep("build_output", "NOT regexp_matches(file_path, '(^|/)build/(lib|bdist)')")
    pool.keep("too_large", f"CountLine <= {MOST_LINES}")
    pool.keep("few_methods", f"CountDeclMethod >= {_FEWEST_METHODS}")
    pool.load()
    pool.drop("trivial", {row["class_id"] for row in pool.rows if _is_trivial(row)})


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

    def of(self, repository: Row, rows: list[Row]) -> Subject:
        columns = (*COLUMNS, "start_line", "dependency_level", "new_after")
        return Subject(
            self._settings,
            {column: repository[column] for column in _OF_A_REPOSITORY},
            [{column: row[column] for column in columns} for row in rows],
            self._recipes.get(repository["repository_name"], EnvironmentRecipe()),
        )
