"""Reading our own files, and telling the authors' files from them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from propara_eval.core.documents import Grid
from propara_eval.core.gold import Gold, Predictions
from propara_eval.data.json_lines import JsonLines
from propara_eval.data.records import is_json, share_of_keys
from propara_eval.data.sheet import Sheet
from propara_eval.data.source import Source

from .authors import COLUMNS, GOLD_KEYS, find_layout, read_authors_gold, read_authors_predictions
from .scenarios import Contents, read_scenario
from .subsamples import read_gold


class BoxesReader(JsonLines):
    def recognise(self, source: Source) -> float:
        if not is_json(source):
            return float(find_layout(source) is not None)
        # Other tasks' files may well have two of these keys.
        has_columns = share_of_keys(source, COLUMNS) == 1
        return max(super().recognise(source), share_of_keys(source, GOLD_KEYS), has_columns)

    def read_file(self, source: Source, gold: Gold | None, repair: bool) -> Sheet:
        if not is_json(source) or share_of_keys(source, COLUMNS) > super().recognise(source):
            return read_authors_predictions(source, gold)
        if share_of_keys(source, GOLD_KEYS):
            return read_authors_gold(source)
        return super().read_file(source, gold, repair)

    def as_gold(self, sheet: Sheet) -> Gold:
        gold = JsonLines(self.task, self.labels_key, read_gold, self.shape).as_gold(sheet)
        if any(document.unscored_steps for document in gold.documents):
            steps = sum(len(document.scored_steps) for document in gold.documents)
            sheet.findings.notice(f"it is a subsample: only {steps:,} of its steps are scored")
        return gold

    def match(self, sheet: Sheet, gold: Gold, allow_missing: bool) -> Predictions:
        matched = super().match(sheet, gold, allow_missing)
        answers = zip(_all_answers(gold.grids), _all_answers(matched.grids), strict=True)
        if any(given != right and _plain(given) == _plain(right) for right, given in answers):
            sheet.findings.notice(
                "some answers are wrong only in their spelling. Write 'the cup and the key', or "
                "'nothing', in lower case and with no full stop"
            )
        return matched


READER = BoxesReader(
    "boxes",
    "contents",
    read_scenario,
    'A line holds a scenario\'s "id", and its "contents": for each box, its objects at each step',
)


def _all_answers(grids: Iterable[Grid]) -> Iterator[Contents]:
    return (contents for grid in grids for track in grid.tracks for contents in track)


@lru_cache(maxsize=4096)
def _plain(contents: Contents) -> Contents:
    """The answer as it was probably meant."""
    text = re.sub(r"\b(?:an?|the|contains)\b|[.()]", "", ",".join(contents).lower())
    names = {name.strip() for name in re.split(r",|\band\b", text)}
    return tuple(sorted(names - {"", "blank", "empty", "is empty", "none", "nothing"}))
