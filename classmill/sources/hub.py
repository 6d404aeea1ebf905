"""The Hugging Face Hub's client, with its telemetry off and its errors in our words."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

# The client reads these on import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_UPDATE_CHECK", "1")

import httpx2
from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from classmill.core.errors import ClassmillError
from classmill.sources.spec import redact

DATASET = "dataset"
FAULTS = (HfHubHTTPError, httpx2.HTTPError, OSError)


@contextmanager
def hub_errors(doing: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (*FAULTS, ValueError) as error:
        cause = redact(" ".join(str(error).split()))[:400] or type(error).__name__
        raise ClassmillError(f"Cannot {doing}: {cause}. {advice}") from None


def download_dataset(
    name: str, revision: str | None, suffixes: Sequence[str], tell: Callable[[str], None]
) -> tuple[dict[str, Path], str]:
    """A dataset's files and commit. Only the first suffix found is taken, or rows would repeat."""
    api = HfApi()
    with hub_errors(f"download {name}", "You can download it and name the file."):
        info = api.dataset_info(name, revision=revision)
        names = sorted(file.rfilename for file in info.siblings or ())
        names = [one for one in names if not one.startswith("dataset_info")]
        forms = ([one for one in names if one.lower().endswith(end)] for end in suffixes)
        paths = {}
        for one in next(filter(None, forms), []):
            tell(f"downloading {one}")
            paths[one] = Path(api.hf_hub_download(name, one, repo_type=DATASET, revision=info.sha))
    if not paths:
        raise ClassmillError(f"{name} holds no file that ends in {', '.join(suffixes)}.")
    return paths, str(info.sha)
