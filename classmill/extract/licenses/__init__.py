"""Which licence applies to a file, as an SPDX expression."""

UNKNOWN = "NOASSERTION"
# Terms that forbid sharing, or that add such a condition to a known licence.
RESTRICTED = "LicenseRef-Restricted"
