"""Which licence applies to a file, as an SPDX expression."""

UNKNOWN = "NOASSERTION"
# Terms that forbid sharing, or that add such a condition to a known licence.
RESTRICTED = "LicenseRef-Restricted"
# A notice may name one of these with no version. Only a licence file can say which is meant.
FAMILIES = ("BSD", "Apache")
