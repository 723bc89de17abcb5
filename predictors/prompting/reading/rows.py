"""Reading a whole grid, from JSON that may be wrapped in prose, malformed or cut off."""

import re
from collections import defaultdict
from collections.abc import Sequence

from propara_eval.core.documents import fold
from propara_eval.tasks.words import aliases

from .markup import STRING, unquoted

_ENTRY = re.compile(
    rf"""({STRING}|'[^'\n]*+'|[^\n"{{}}\[\],:]{{1,200}}+)[*\s]*+:[*\s]*+"""
    rf"""\[((?:{STRING}|[^\[\]"])*+)\]"""
)
_ITEM = re.compile(rf"\s*({STRING}|'[^']*'|[^,\s][^,]*)")


def read_rows(text: str, keys: Sequence[str]) -> list[list[str] | None]:
    """Each key's list. A key has none if the reply leaves it out, or gives two that differ."""
    entries = _ENTRY.findall(text)
    # An explanation after the JSON may look like more entries, so quoted keys are preferred.
    entries = [(written, items) for written, items in entries if written.startswith('"')] or entries
    lists = defaultdict(set)
    for written, items in entries:
        name = unquoted(written)
        loose = fold(name.strip("-* "))
        near = [key for key in keys if loose in (fold(key), *aliases(fold(key)))]
        matching_keys = [name] if name in keys else near
        if len(matching_keys) == 1:
            lists[matching_keys[0]].add(tuple(map(unquoted, _ITEM.findall(items))))
    return [list(*lists[key]) if len(lists[key]) == 1 else None for key in keys]
