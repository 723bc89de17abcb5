"""What a generated document's id says. Scoring reads this without loading any generator."""

import re
from functools import lru_cache

# It captures the generator's settings, and then the split.
GENERATED_ID = re.compile(r"(v\d+-seed\d+(?:-.+)?)-(train|dev|test)-\d+")


@lru_cache(maxsize=64)
def generated_split(id: str) -> str | None:
    """The split that a document was generated for, if it was generated."""
    found = GENERATED_ID.fullmatch(id)
    return found[2] if found else None
