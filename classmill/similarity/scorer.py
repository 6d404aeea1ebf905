"""Choose the measures, and apply them to a pair."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec

from classmill.core.errors import UsageError

MOST_CHARACTERS = 2**20
_EXTRAS = {"tsed": "tsed", "tsed_corrected": "tsed", "codebert_f3": "codebert"}
_MODULES = {
    "tsed": ("numba", "tree_sitter", "tree_sitter_python"),
    "codebert": ("torch", "transformers"),
}
METRICS = ("bleu", "rouge_l", *_EXTRAS)

Measure = Callable[[str, str], float | None]


def is_installed(metric: str) -> bool:
    return metric not in _EXTRAS or all(map(find_spec, _MODULES[_EXTRAS[metric]]))


def install_advice(metric: str) -> str:
    extra = _EXTRAS[metric]
    return f'{metric} needs an extra. In classmill\'s folder, run: pip install ".[{extra}]"'


def choose_metrics(asked: str | Iterable[str] | None) -> list[str]:
    """The measures asked for, or by default those that are installed and need no model."""
    if asked is None:
        return [name for name in METRICS if name != "codebert_f3" and is_installed(name)]
    names = asked.replace(",", " ").split() if isinstance(asked, str) else list(asked)
    for name in [] if names == ["none"] else names:
        if name not in METRICS:
            raise UsageError(f"--metrics: {name!r} is not one of {', '.join(METRICS)}, or none.")
        if not is_installed(name):
            raise UsageError(install_advice(name))
    return [name for name in METRICS if name in names]


class Scorer:
    def __init__(self, metrics: Iterable[str], codebert_model: str) -> None:
        self._measures = {name: _measure(name, codebert_model) for name in metrics}

    def scores(self, reference: str, candidate: str) -> dict[str, float | None]:
        """Each measure of the pair, or None where the pair is too large for it."""
        if max(len(reference), len(candidate)) > MOST_CHARACTERS:
            return dict.fromkeys(self._measures)
        return {name: measure(reference, candidate) for name, measure in self._measures.items()}


def _measure(name: str, codebert_model: str) -> Measure:
    if name == "codebert_f3":
        from classmill.similarity.codebert import CodeBert

        return CodeBert(codebert_model).f3
    if name in _EXTRAS:
        from classmill.similarity import trees

        return trees.tsed if name == "tsed" else trees.tsed_corrected
    from classmill.similarity import words

    return words.bleu if name == "bleu" else words.rouge_l
