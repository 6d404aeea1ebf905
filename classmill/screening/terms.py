"""Whose code may be shared: the licences that are allowed, and who has opted out."""

from collections.abc import Sequence

from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.extract.licenses import UNKNOWN
from classmill.extract.licenses.expressions import canonical, is_allowed
from classmill.screening.opt_out import OptOuts

NO_LICENSE = "NONE"


class Terms:
    def __init__(self, settings: Settings, allow_licenses: Sequence[str]) -> None:
        listed = " ".join([settings.licenses, *allow_licenses]).replace(",", " ").split()
        self.licenses = sorted(set(map(_license_id, listed)))
        self._allowed = {name.lower() for name in self.licenses}
        self.opt_outs = OptOuts(settings)

    def allows(self, license_: str | None) -> bool:
        return is_allowed(license_ or NO_LICENSE, self._allowed)

    def refusal(self, license_: str | None, *repositories: str) -> tuple[str, str] | None:
        """Why the code may not be shared, as a kind and a reason. None if it may."""
        if name := next(filter(self.opt_outs.matching, repositories), None):
            return "opt_out", f"{name} has opted out"
        if not self.allows(license_):
            return "license", f"its licence is {license_ or NO_LICENSE}, which is not allowed"
        return None


def _license_id(text: str) -> str:
    if text.upper() in (NO_LICENSE, UNKNOWN):
        return text.upper()
    if (name := canonical(text)) is None:
        raise UsageError(
            f"{text!r} is not an SPDX licence identifier, such as MPL-2.0 or GPL-3.0-only. "
            f"{NO_LICENSE} stands for no licence, and {UNKNOWN} for one that is not recognised."
        )
    return name
