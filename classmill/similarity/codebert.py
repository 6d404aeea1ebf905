"""CodeBERTScore's F3, by the code-bert-score library's recipe for Python."""

import os
import string
from functools import lru_cache
from typing import Any

from classmill.core.textfiles import encodable

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import torch
import transformers

from classmill.core.errors import ClassmillError

_LAYER = 11
_WINDOW, _STRIDE, _MARGIN = 512, 256, 128
_MOST_TOKENS = 20_000
_SPACE_MARKS = "Ġĉ\u010a"  # the tokenizer's space, tab and newline
_IGNORED = frozenset(string.punctuation) - frozenset("+-*/&|~")


class CodeBert:
    def __init__(self, name: str) -> None:
        library: Any = transformers
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
        try:
            self._tokenizer = library.AutoTokenizer.from_pretrained(name)
            self._model = library.AutoModel.from_pretrained(name).eval()
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:300]
            raise ClassmillError(
                f"Cannot load the model {name}: {cause} Set CLASSMILL_CODEBERT_MODEL to its folder."
            ) from None
        self._model.encoder.layer = self._model.encoder.layer[:_LAYER]
        self._embedded = lru_cache(maxsize=4)(self._embed)

    def _states(self, ids: list[int]) -> Any:
        with torch.inference_mode():
            return self._model(torch.tensor([ids])).last_hidden_state[0]

    def _embed(self, text: str) -> Any:
        """A unit vector for each token that counts. Each text is alone, so none affects another."""
        ids = self._tokenizer.encode(encodable(text))
        if len(ids) > _MOST_TOKENS:
            return None
        parts, done, start = [], 0, 0
        while start + _WINDOW < len(ids):
            states = self._states(ids[start : start + _WINDOW])
            parts.append(states[done - start : _WINDOW - _MARGIN])
            done, start = start + _WINDOW - _MARGIN, start + _STRIDE
        start = max(len(ids) - _WINDOW, 0)
        states = torch.cat([*parts, self._states(ids[start:])[done - start :]])
        tokens = self._tokenizer.convert_ids_to_tokens(ids)
        counts = [not _IGNORED.issuperset(token.strip(_SPACE_MARKS)) for token in tokens]
        return torch.nn.functional.normalize(states[torch.tensor(counts)], dim=1)

    def f3(self, reference: str, candidate: str) -> float | None:
        wanted, given = self._embedded(reference.strip()), self._embedded(candidate.strip())
        if wanted is None or given is None:
            return None
        if len(wanted) <= 2 or len(given) <= 2:
            return 0.0
        # The start and end tokens may be matched, but are no part of the means.
        cosines = given @ wanted.T
        precision = float(cosines.max(dim=1).values[1:-1].mean())
        recall = float(cosines.max(dim=0).values[1:-1].mean())
        return 10 * precision * recall / (9 * precision + recall)
