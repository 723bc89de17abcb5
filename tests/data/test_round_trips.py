"""Seeded property tests of the reading layer and the scorer."""

import gzip
from contextlib import suppress
from dataclasses import replace

import pytest
from helpers import gold_of, location_grids, presence_grids, workbook, write, write_grids
from hypothesis import given, settings
from hypothesis import strategies as st

from propara_eval import InputError, load_gold, score
from propara_eval.data.conversion import convert
from propara_eval.data.installed import find_task
from propara_eval.tasks.location.conversion import repair_grids
from propara_eval.tasks.location.predictions import LocationPredictions

pytestmark = pytest.mark.slow

LOCATION_FORMATS = [format.name for format in find_task("location").formats]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("properties") / "file"
    return lambda content: write(path, content)


def as_held(grids, format):
    if format.startswith("grid"):
        return grids
    return tuple(
        replace(g, document=replace(g.document, sentences=("",) * g.document.steps)) for g in grids
    )


@pytest.mark.parametrize("format", LOCATION_FORMATS)
@given(grids=location_grids())
def test_valid_grids_read_back_from_every_format(file, format, grids):
    if format == "tags":  # It holds spans in lower case, with no final full stop.
        grids = repair_grids(grids, format)[0]
    assert load_gold(file(write_grids(grids, format))).grids == as_held(grids, format)


@pytest.mark.parametrize("format", ["presence", "grids"])
@given(grids=presence_grids())
def test_recipes_read_back(file, format, grids):
    assert load_gold(file(write_grids(grids, format))).grids == as_held(grids, format)


@pytest.mark.parametrize("format", LOCATION_FORMATS)
@given(grids=location_grids(valid=False))
def test_a_conversion_is_lossless_or_refused_until_repaired(file, format, grids):
    def tracks(text):
        return [grid.tracks for grid in load_gold(file(text)).grids]

    original = write_grids(grids, "action")
    is_lossless = tracks(write_grids(grids, format)) == [grid.tracks for grid in grids]
    if is_lossless:
        assert tracks(convert(file(original), format).text) == tracks(original)
    else:
        assert format != "action"
        with pytest.raises(InputError, match="--repair"):
            convert(file(original), format)
    text, notices = convert(file(original), format, repair=True)
    assert LocationPredictions("action", load_gold(file(text)).grids).validation_notes() == []
    rows = [
        [change for grid in tracks(t) for track in grid for change in track]
        for t in (original, text)
    ]
    changed = sum(old != new for old, new in zip(*rows, strict=True))
    assert sum(" becomes " in notice for notice in notices) == changed


@given(grids=location_grids(valid=False, unique=True), data=st.data())
def test_row_order_never_changes_a_score(file, grids, data):
    gold = gold_of(*(replace(grid, tracks=grid.tracks[::-1]) for grid in grids))
    rows = write_grids(grids, "action").splitlines(keepends=True)
    shuffled = "".join(data.draw(st.permutations(rows)))
    assert score(file(shuffled), gold).to_dict() == score(grids, gold).to_dict()


def samples():
    paragraphs, recipes = (load_gold(name).grids[:2] for name in ("sample", "sample-recipes"))
    texts = [(paragraphs, write_grids(paragraphs, format)) for format in LOCATION_FORMATS]
    texts += [(recipes, write_grids(recipes, format)) for format in ("presence", "grids")]
    action = texts[0][1]
    packed = [gzip.compress(action.encode(), mtime=0), action.encode("utf-16")]
    packed.append(workbook([line.split("\t") for line in action.splitlines()]))
    return [(g, text.encode()) for g, text in texts] + [(paragraphs, data) for data in packed]


JUNK = [b"", b"\t", b"\n", b",", b'"', b"0", b"9", b"-", b"[", b"{", b"null", b"\xff", b"\\ud800"]
DAMAGE = st.tuples(
    st.floats(0, 1), st.integers(0, 200), st.sampled_from(JUNK) | st.binary(max_size=3)
)


@pytest.mark.parametrize(("grids", "data"), samples(), ids=range(11))
@settings(max_examples=120)
@given(damage=st.lists(DAMAGE, min_size=1, max_size=3), allow_missing=st.booleans())
def test_a_damaged_file_gives_a_score_or_our_error(file, grids, data, damage, allow_missing):
    for where, length, junk in damage:
        start = int(where * len(data))
        data = data[:start] + junk + data[start + length :]
    with suppress(InputError):
        assert (
            score(file(data), gold_of(*grids), allow_missing=allow_missing).to_dict()["documents"]
            == 2
        )
    with suppress(InputError):
        gold = load_gold(file(data))
        assert score(gold.grids, gold).signature
