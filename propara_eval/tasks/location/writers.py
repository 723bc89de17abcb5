"""The formats that grids of locations are written in."""

from collections.abc import Iterator, Sequence

from propara_eval.data.records import write_records
from propara_eval.data.table import write_csv, write_tsv
from propara_eval.data.task import Format
from propara_eval.tasks.grids.records import sentences_to_write

from .grids import AS_WORDS, Change, LocationGrid, states_of
from .repair import altered_as_states, altered_as_tags, altered_without_actions
from .sheet import FormatName
from .tag_records import write_tag_records


def _write_actions(grids: Sequence[LocationGrid]) -> str:
    return write_tsv((*key, *change) for *key, change in _step_rows(grids))


def _write_sentence_rows(grids: Sequence[LocationGrid]) -> str:
    return write_tsv(
        (*key, AS_WORDS.get(before, before), AS_WORDS.get(after, after))
        for *key, (_, before, after) in _step_rows(grids)
    )


def _write_records(grids: Sequence[LocationGrid]) -> str:
    return write_records(
        {
            "para_id": grid.document.id,
            "sentence_texts": sentences_to_write(grid),
            "participants": grid.document.entities,
            "states": [states_of(track) for track in grid.tracks],
        }
        for grid in grids
    )


def _write_grid_tsv(grids: Sequence[LocationGrid]) -> str:
    return write_tsv(_grid_rows(grids))


def _write_grid_csv(grids: Sequence[LocationGrid]) -> str:
    return write_csv(_grid_rows(grids))


def _step_rows(grids: Sequence[LocationGrid]) -> Iterator[tuple[str, int, str, Change]]:
    for grid in grids:
        for name, track in zip(grid.document.entities, grid.tracks, strict=True):
            for step, change in enumerate(track, 1):
                yield grid.document.id, step, name, change


def _grid_rows(grids: Sequence[LocationGrid]) -> Iterator[Sequence[str]]:
    for grid in grids:
        document = grid.document
        columns = [states_of(track) for track in grid.tracks]
        yield document.id, "SID", "PARTICIPANTS", *document.entities
        for step in range(document.steps + 1):
            if step:
                yield document.id, f"event{step}", document.sentences[step - 1]
            yield document.id, f"state{step + 1}", "", *(states[step] for states in columns)
        yield ()


FORMATS = (
    Format(FormatName.ACTION, _write_actions),
    Format(FormatName.SENTENCE, _write_sentence_rows, alterations=altered_without_actions),
    Format(
        FormatName.GRIDS,
        _write_records,
        "jsonl",
        holds_text=True,
        alterations=altered_as_states,
        labels_key="states",
    ),
    Format(FormatName.GRID_TSV, _write_grid_tsv, holds_text=True, alterations=altered_as_states),
    Format(
        FormatName.GRID_CSV, _write_grid_csv, "csv", holds_text=True, alterations=altered_as_states
    ),
    Format(FormatName.TAGS, write_tag_records, "jsonl", alterations=altered_as_tags),
)
