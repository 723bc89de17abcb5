"""Locations that gain from the document-level metric's syntax, and not from being right.

That metric reads `a AND b` as two places and `a OR b` as either. It also credits a place once for
each spelling in a conversion, and takes `the unk` for a spelling of `?`. The gold's own locations
are never taken for tricks.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from propara_eval.core.errors import Problem, counted, listing, quote
from propara_eval.core.metrics import Tally

from .grids import ABSENT, UNKNOWN, Change, LocationGrid
from .metrics.document import DOCUMENT, count_document, extract_tuples, normal_form
from .sheet import LocationSheet

# Each gold grid with its prediction.
Pairs = Sequence[tuple[LocationGrid, LocationGrid]]

_OPERATOR = re.compile(r"(?<= )(?:AND|OR)(?= )")
_REPAIR = "`convert --repair --gold GOLD` does that"


def note_tricks(sheet: LocationSheet, pairs: Pairs) -> None:
    repeats = []
    can_pass_100 = False
    for gold, predicted in pairs:
        locations, id = _locations_in(predicted), gold.document.id
        for location in sorted(filter(_OPERATOR.search, locations)):
            can_pass_100 |= location not in _locations_in(gold)
            if not _is_quoted(location, gold):
                what = f"paragraph {id} has {quote(location)}, and the document-level metric "
                what += "reads AND and OR in capitals as a list of guesses"
                fix = "Give one place, with those words in lower case"
                sheet.refusals.append(_problem(sheet.first_line(location, id), what, fix))
        for location in sorted(filter(_is_disguised, locations)):
            if location not in _locations_in(gold):
                what = f"paragraph {id} has {quote(location)}, which some metrics read as a place "
                what += "and others as unknown"
                sheet.refusals.append(_problem(sheet.first_line(location, id), what, "Write ?"))
        repeats += [(id, each) for each in _repeated_places(gold, predicted, locations)]
    if repeats:
        id, spellings = repeats[0]
        sheet.findings.notice(
            f"a place has several spellings in {counted(len(repeats), 'conversion')}, as "
            f"{listing(map(quote, spellings))} in paragraph {id}. The official metric credits each"
        )
    if (repeats or can_pass_100) and not sheet.refusals and (highest := _highest(pairs)) > 100:
        what = f"a document-level figure would be {highest:.1f}, since places are credited twice"
        line = sheet.first_line(repeats[0][1][-1], repeats[0][0]) if repeats else None
        sheet.refusals.append(_problem(line, what, "Spell each place in one way, in lower case"))


def without_tricks(gold: LocationGrid, predicted: LocationGrid) -> LocationGrid:
    """With plain locations, and one spelling for a place that a conversion repeats."""
    plain = {each: _plain(each) for each in _locations_in(predicted) - _locations_in(gold)}
    predicted = _respelt(predicted, plain)
    locations = _locations_in(predicted)
    chosen = {normal_form(s[0]): s[0] for s in _repeated_places(gold, predicted, locations)}
    return _respelt(predicted, {each: chosen.get(normal_form(each), each) for each in locations})


def _plain(location: str) -> str:
    if _is_disguised(location):
        return UNKNOWN
    return _OPERATOR.sub(lambda word: word[0].lower(), location)


def _is_disguised(location: str) -> bool:
    return "unk" in location.lower() and normal_form(location) == "unk"


def _locations_in(grid: LocationGrid) -> set[str]:
    """All but the mark for absent."""
    changes = set(chain.from_iterable(grid.tracks))
    return {location for change in changes for location in change[1:]} - {ABSENT}


def _is_quoted(location: str, gold: LocationGrid) -> bool:
    """Whether it is a gold location, or repeats no place and is copied from the text or from one.

    The copy may be all in capitals, as some systems write every location.
    """
    known = _locations_in(gold)
    if location in known:
        return True
    places = [normal_form(place.strip()) for place in _OPERATOR.split(location)]
    sources = [_words(text) for text in (*gold.document.sentences, *known)]
    is_copied = any(_words(location) in form for s in sources for form in (s, s.upper()))
    return is_copied and len(set(places)) == len(places)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text), ""])


def _repeated_places(
    gold: LocationGrid, predicted: LocationGrid, locations: set[str]
) -> Iterator[list[str]]:
    """The spellings of each place that has several in one conversion. The plainest is first."""
    if len(set(map(normal_form, locations))) == len(locations):
        return
    for conversion in extract_tuples(predicted).conversions:
        places: dict[str, list[str]] = {}
        for location in conversion.locations:
            places.setdefault(normal_form(location), []).append(location)
        repeated = [spellings for spellings in places.values() if len(spellings) > 1]
        if repeated and conversion not in extract_tuples(gold).conversions:
            yield from (sorted(each, key=lambda s: (len(s), s.swapcase())) for each in repeated)


def _highest(pairs: Pairs) -> float:
    figures = Tally(DOCUMENT, [count_document(*pair) for pair in pairs]).report()
    return max(figure or 0 for figure in figures.values())


def _respelt(grid: LocationGrid, new: Mapping[str, str]) -> LocationGrid:
    tracks = tuple(
        tuple(Change(action, new.get(a, a), new.get(b, b)) for action, a, b in track)
        for track in grid.tracks
    )
    return replace(grid, tracks=tracks)


def _problem(line: int | None, what: str, fix: str) -> Problem:
    # Tracks in memory have no lines, and cannot be converted.
    return Problem(line, what, f"{fix}; {_REPAIR}" if line else fix)
