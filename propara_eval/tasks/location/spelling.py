"""Finding locations that are probably misspelt, such as `NA` for `-`, or a curly apostrophe.

The metrics score them as written. They get a notice, and only `convert --repair` changes them.
Predictions that write a mark mostly in another way are refused, since their score would be wrong.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from propara_eval.core.documents import fold_id
from propara_eval.core.errors import Problem, quote
from propara_eval.core.gold import Gold
from propara_eval.tasks.grids.sheet import label_of, step_of

from .grids import (
    ABSENT,
    CREATE,
    DESTROY,
    EMPTY,
    NONE,
    UNKNOWN,
    Change,
    LocationGrid,
    change_between,
    mark_meant_by,
)
from .sheet import FormatName, LocationSheet
from .tags import EVENT_TAGS

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff", "")
)
_MOST_NOTICES = 10


class Respelling(NamedTuple):
    # None if `-` or `?` was meant, since that respelling applies to every document.
    document: str | None
    written: str
    meant: str


def note_respellings(sheet: LocationSheet, gold: Gold | None) -> None:
    found = _respellings(sheet, gold)
    refused = _in_place_of_marks(sheet, found, gold) if gold else []
    for respelling in sorted(found, key=refused.__contains__, reverse=True)[:_MOST_NOTICES]:
        document, written, meant = respelling
        if document is None:
            meaning = "absent" if meant == ABSENT else "unknown"
            what = f"{quote(written)} is read as a place"
            fix = f"If it means {meaning}, write {meant}"
        else:
            what = f"{quote(written)} has {_odd_character(written, meant)}, and so does not match "
            what += f"the text's {quote(meant)}"
            fix = "Spell it as the text does"
        line = sheet.first_line(respelling.written, respelling.document)
        if line and gold:  # Tracks in memory have no lines, and cannot be converted.
            options = " --gold GOLD" if document else ""
            fix += f"; `convert --repair{options}` does that"
        sheet.findings.notice(f"{what}. {fix}", line)
        if respelling in refused:
            sheet.refusals.append(Problem(line, what, fix))
    if gold and not found and _moves_but_is_never_absent(sheet) and _has_absences(gold):
        sheet.findings.notice(
            "no location is absent, so nothing is created or destroyed. Absent is written -"
        )
    if len(found) > _MOST_NOTICES:
        sheet.findings.notice(f"{len(found) - _MOST_NOTICES:,} more locations are spelt like those")


def _in_place_of_marks(
    sheet: LocationSheet, found: list[Respelling], gold: Gold
) -> list[Respelling]:
    """The other spellings of a mark, if they outnumber it. A word of the text may be a place."""
    if not (marks := [each for each in found if each.document is None]):
        return []
    texts = {fold_id(d.id): " ".join(d.sentences).casefold() for d in gold.documents}
    counts: Counter[str] = Counter()
    for id in sheet.rows:
        if (text := texts.get(fold_id(id))) is not None:
            words = set(re.findall(r"\w+", text))
            written = (location for change in _changes(sheet, id) for location in change[1:])
            counts.update(each for each in written if each.casefold() not in words)
    others: Counter[str] = Counter()
    for _, location, mark in marks:
        others[mark] += counts[location]
    return [m for m in marks if counts[m.written] and others[m.meant] > counts[m.meant]]


def respell(sheet: LocationSheet, gold: Gold | None) -> None:
    """Make the changes that `note_respellings` proposes."""
    found = _respellings(sheet, gold)
    for respelling in found:
        what = f"{quote(respelling.written)} becomes {quote(respelling.meant)}"
        sheet.findings.notice(what, sheet.first_line(respelling.written, respelling.document))
    if not found:
        return
    for id, tracks in sheet.rows.items():
        meant = {written: new for document, written, new in found if document in (None, id)}
        for rows in tracks.values():
            rows.sort(key=step_of)
            changes = [change for _, change, _ in rows]
            if None not in changes:
                respelt = _respelt(
                    changes, meant, has_actions=sheet.format in (FormatName.ACTION, FormatName.TAGS)
                )
                pairs = zip(rows, respelt, strict=True)
                rows[:] = [(step, new, line) for (step, _, line), new in pairs]


def _respelt(track: list[Change], meant: dict[str, str], *, has_actions: bool) -> list[Change]:
    if not has_actions:
        return [
            change_between(meant.get(before, before), meant.get(after, after))
            for _, before, after in track
        ]

    def location(written: str, exists: bool | None) -> str:
        # One empty value may stand for both marks, and then the actions tell them apart.
        if exists is not None and written in meant and EMPTY.fullmatch(written):
            return UNKNOWN if exists else ABSENT
        return meant.get(written, written)

    first_event = next((change.action for change in track if change.action in EVENT_TAGS), None)
    exists = None if first_event is None else first_event != CREATE
    respelt = []
    for action, before, after in track:
        existed = action != CREATE if action in EVENT_TAGS else exists
        exists = action != DESTROY if action in EVENT_TAGS else exists
        respelt.append(Change(action, location(before, existed), location(after, exists)))
    return respelt


def _moves_but_is_never_absent(sheet: LocationSheet) -> bool:
    if any(ABSENT in change[1:] for change in _changes(sheet)):
        return False
    return any(change.action != NONE for change in _changes(sheet))


def _has_absences(gold: Gold) -> bool:
    return any(ABSENT in _gold_locations(g) for g in gold.grids if isinstance(g, LocationGrid))


def _absent_by_the_actions(sheet: LocationSheet) -> str | None:
    """The one word that every creation comes from and every destruction leads to."""
    events = [change for change in _changes(sheet) if change.action in (CREATE, DESTROY)]
    words = {change.before if change.action == CREATE else change.after for change in events}
    return words.pop() if len(events) > 1 and len(words) == 1 and UNKNOWN not in words else None


def _respellings(sheet: LocationSheet, gold: Gold | None) -> list[Respelling]:
    everywhere = _locations(_changes(sheet))
    grids = [grid for grid in (gold.grids if gold else ()) if isinstance(grid, LocationGrid)]
    # An empty value stands for whichever of the two marks the file never uses.
    empty = UNKNOWN if ABSENT in everywhere and UNKNOWN not in everywhere else ABSENT
    found = []
    for location in sorted(everywhere):
        mark = mark_meant_by(location, empty)
        if mark and not any(location in _gold_locations(grid) for grid in grids):
            found.append(Respelling(None, location, mark))
    if ABSENT not in everywhere and not found and (word := _absent_by_the_actions(sheet)):
        found.append(Respelling(None, word, ABSENT))
    if grids and _may_differ_in_typography(everywhere, grids):
        by_id = {fold_id(grid.document.id): grid for grid in grids}
        for id in sheet.rows:
            if grid := by_id.get(fold_id(id)):
                found += _typography(id, _locations(_changes(sheet, id)), grid)
    return found


def _typography(id: str, locations: set[str], grid: LocationGrid) -> Iterator[Respelling]:
    """Find locations that differ from the text only in quotes, dashes, spacing or encoding."""
    if not _may_differ_in_typography(locations, [grid]):
        return
    known, gold_locations = _text_of([grid]), _gold_locations(grid)
    words = [word.strip(".,;:!?()") for word in known.split()]
    spellings = {_plain(word): word for word in words}
    # Also recognise each word as it is garbled when a UTF-8 file is read as Windows-1252.
    spellings |= {_plain(word.encode().decode("cp1252", "replace")): word for word in words}
    for location in sorted(locations - gold_locations):
        parts = [spellings.get(_plain(word), word) for word in location.split()]
        meant = " ".join(parts)
        differs = meant.casefold() != location.casefold()
        if differs and not mark_meant_by(location) and location.casefold() not in known.casefold():
            yield Respelling(id, location, meant)


def _may_differ_in_typography(locations: set[str], grids: list[LocationGrid]) -> bool:
    written = "|".join(locations)
    return "  " in written or "`" in written or not (written + _text_of(grids)).isascii()


def _text_of(grids: list[LocationGrid]) -> str:
    """Without sentences, a grid's locations are all the text that there is."""
    texts = [" ".join(grid.document.sentences) for grid in grids]
    bare = [grid for grid, text in zip(grids, texts, strict=True) if not text.strip()]
    return " ".join([*filter(str.strip, texts), *_gold_locations(*bare)])


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_PLAIN)).casefold()


def _odd_character(written: str, meant: str) -> str:
    pairs = zip(written, f"{meant} ", strict=False)
    differing = (actual for actual, expected in pairs if actual.lower() != expected.lower())
    first_difference = next(differing, written[-1])
    odd = next((c for c in written if not c.isascii() and c not in meant), first_difference)
    if odd == " ":
        return "an extra space"
    return f"U+{ord(odd):04X} ({unicodedata.name(odd, 'unnamed').lower()})"


def _changes(sheet: LocationSheet, id: str | None = None) -> Iterator[Change]:
    """The valid labels of one document, or of all."""
    documents = sheet.rows.values() if id is None else [sheet.rows[id]]
    rows = chain.from_iterable(rows for tracks in documents for rows in tracks.values())
    return filter(None, map(label_of, rows))


def _locations(changes: Iterable[Change]) -> set[str]:
    return {location for change in set(changes) for location in change[1:]}


def _gold_locations(*grids: LocationGrid) -> set[str]:
    return _locations(chain.from_iterable(track for grid in grids for track in grid.tracks))
