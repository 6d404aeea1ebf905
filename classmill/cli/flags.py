"""Sets of flags that a command takes as one parameter, by naming them in its annotation.

It is given the settings that they override, the store, or a dictionary of their values.
"""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option

from classmill.cli import options, output
from classmill.core.settings import Settings, load_settings
from classmill.store.store import Store


def _parameter(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def flag(
    setting: str, kind: Any, metavar: str | None, text: str, *names: str, **more: Any
) -> Parameter:
    """A flag that overrides a setting. Without `names` it is spelled as the setting is."""
    option = Option(*names, metavar=metavar, help=text, **more)
    return _parameter(setting, Annotated[kind | None, option])


PARSERS = flag("workers", int, "N", "Parser processes. Default: one for each core.", min=1)
RADON = flag(
    "radon", bool, None, "Add Halstead, maintainability and McCabe measures. Slower.", "--radon"
)
DASK = flag("dask", str, "ADDRESS", "Work on the Dask cluster with this scheduler.")
OPT_OUT = flag("opt_out", Path, "FILE", "Leave out the repositories and owners listed.")
PYTHON = flag("python", str, "PATH", "The Python that runs answers. Default: bench env's.")
SANDBOX = _parameter("sandbox", options.SandboxOption)
IMAGE = flag("image", str, "NAME", "Run answers in this Docker image.")
SANDBOXES = flag("workers", int, "N", "Sandboxes at once. Default: one for each core.", min=1)
TIMEOUT = flag(
    "answer_timeout", float, "SECONDS", "For each test class. Default: 5.", "--timeout", min=0.01
)
SUITE_SECONDS = flag(
    "suite_seconds", float, "SECONDS", "For the tests of each package. Default: 60.", min=1
)
BASE_URL = flag(
    "base_url", str, "URL", "An OpenAI-compatible endpoint. Its key is read from OPENAI_API_KEY."
)
EFFORT = flag("reasoning_effort", str, "LEVEL", "For a model that reasons, such as low or high.")
EXTRA_BODY = flag("extra_body", str, "JSON", "Further fields for each request.")
CONCURRENCY = flag("concurrency", int, "N", "Requests at once. Default: 8.", min=1, max=1024)
BRANCHES = flag("min_branch_coverage", float, "SHARE", "Default: 0.8.", min=0, max=1)
MUTANTS = flag("min_mutation_score", float, "SHARE", "Default: 0.6.", min=0, max=1)
_STORE = _parameter("store", options.StoreOption)

# Each of these takes --store. `OpenedStore` is for a command that needs no other setting.
OpenedStore = Annotated[Store, _STORE]
StoreSettings = Annotated[Settings, _STORE]
BuildSettings = Annotated[StoreSettings, RADON, PARSERS, DASK]
ScoringSettings = Annotated[StoreSettings, PYTHON, SANDBOX, IMAGE, TIMEOUT, SANDBOXES]
ProvingSettings = Annotated[
    StoreSettings, BRANCHES, MUTANTS, BASE_URL, EFFORT, EXTRA_BODY, SANDBOX, IMAGE, SANDBOXES
]
UpdatingSettings = Annotated[
    StoreSettings, OPT_OUT, BASE_URL, EFFORT, EXTRA_BODY, CONCURRENCY, PYTHON, SANDBOX, IMAGE
]

# The fields of a `Choice`.
_Narrowing = Annotated[
    dict[str, Any],
    _parameter("release", options.FromReleaseOption),
    _parameter("where", options.WhereOption),
    _parameter("written_after", options.WrittenAfterOption),
    _parameter("include_edited", options.IncludeEditedOption, default=False),
    _parameter("include_examples", options.IncludeExamplesOption, default=False),
]
_INCLUDE_EMPTY = _parameter("include_empty", options.IncludeEmptyOption, default=False)
_EXCLUDE_RELEASE = _parameter("exclude_release", options.ExcludeReleaseOption)
_SEED = _parameter("seed", options.SeedOption, default=0)
Choosing = Annotated[_Narrowing, _EXCLUDE_RELEASE, _SEED]
Sampling = Annotated[_Narrowing, _INCLUDE_EMPTY, _EXCLUDE_RELEASE, _SEED]
# What the options of every job that asks a model have.
Asking = Annotated[
    dict[str, Any],
    _parameter("prompts", options.PromptsOption),
    _parameter("max_tokens", options.MaxTokensOption),
    _parameter("max_total_tokens", options.BudgetOption),
    _parameter("batch", options.BatchOption),
]


def _flags_in(parameter: Parameter) -> list[Parameter]:
    return [one for one in get_args(parameter.annotation) if isinstance(one, Parameter)]


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: with each set of flags in place of its parameter."""
    first, *own = signature(command, eval_str=True).parameters.values()
    if _STORE not in _flags_in(first):
        return command

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        output.STORE_FLAG.set(arguments["store"])
        for parameter in (first, *own):
            if flags := _flags_in(parameter):
                arguments[parameter.name] = {one.name: arguments.pop(one.name) for one in flags}
        settings = load_settings(**arguments.pop(first.name))
        wants_store = get_args(first.annotation)[0] is Store
        command(Store.open(settings) if wants_store else settings, **arguments)

    listed = []
    for one in (*own, first):
        listed += _flags_in(one) or [one.replace(kind=Parameter.KEYWORD_ONLY)]
    listed.sort(key=lambda one: (one.name == "as_json", one.name == "store"))  # these two last
    with_settings.__signature__ = Signature(listed)  # type: ignore[attr-defined]
    with_settings.__annotations__ = {one.name: one.annotation for one in listed}
    return with_settings
