"""ProPara-CRTS: importing it, auditing a corpus by its rules, overlays, and our draft."""

from enum import StrEnum


class ErrorType(StrEnum):
    """As in Table 1 of the ProPara-CRTS paper (Ye, Obiso, Tu and Pustejovsky 2025)."""

    NAME_CONFUSION = "name-confusion"
    PART_WHOLE = "part-whole-split"
    CONDITIONAL = "conditional-branch"
    MULTIPLE = "multiple-transitions"
    DUPLICATE = "duplicate-transitions"
    MISSING_TRANSITION = "missing-transition"
    GENERAL_LOCATION = "general-location"
    INCONSISTENT_CODING = "inconsistent-coding"
    NON_PROCESS = "non-process"
