"""Notes on what sets a table's rows apart, where their labels do not say it."""

from collections.abc import Iterator, Mapping, Sequence

from ..core.errors import in_words
from ..systems.rows import Row

# From each changed setting and its value, to the words for it.
_Changes = dict[tuple[str, str | None], str]


def notes_on_differences(rows: Sequence[Row]) -> Iterator[str]:
    """Which model each chosen name stands for, and one note on the settings that differ."""
    meanings = {
        f"{record.model_name} is {record.provenance['model']}": None
        for row in rows
        for system in row.systems
        for record in system.records
        if record.model_name and record.provenance.get("model") not in (None, record.model_name)
    }
    if meanings:
        yield f"{in_words(list(meanings))}."
    rows_by_settings: dict[tuple[str, ...], list[Row]] = {}
    changes = {row: _changes_in(row) for row in rows}
    for row in rows:
        if settings := tuple(_telling_settings(row, changes)):
            rows_by_settings.setdefault(settings, []).append(row)
    parts = [
        f"{in_words(settings)} for {_names_of(alike, rows)}"
        for settings, alike in rows_by_settings.items()
    ]
    if parts:
        yield f"Settings that differ from the defaults and between rows: {'; '.join(parts)}."


def _telling_settings(row: Row, changes: Mapping[Row, _Changes]) -> Iterator[str]:
    """Those that another row could have and does not, unless its label shows them."""
    for (setting, value), words in changes[row].items():
        name = setting.partition(".")[0]
        # An earlier release's run may lack the setting, or have had another default for it.
        others = (
            other
            for other in changes
            if _has_setting(other, name) or _predictors_of(other) & _predictors_of(row)
        )
        differs = any(value not in _values_in(other, setting) for other in others)
        if differs and words not in row.row_label.distinctions:
            yield words


def _changes_in(row: Row) -> _Changes:
    changes = {}
    for system in row.systems:
        changed = {name for record in system.records for name in record.changed}
        for path, trait in system.key.traits.items():
            if path.partition(".")[0] in changed:
                changes[path, trait.value] = trait.words or f"its own {trait.noun}"
            elif path == "rejected_parameters" and trait.value:
                changes[path, trait.value] = f"no {trait.value} (the server refused it)"
    return changes


def _values_in(row: Row, setting: str) -> set[str | None]:
    traits = (system.key.traits.get(setting) for system in row.systems)
    return {trait.value if trait else None for trait in traits}


def _predictors_of(row: Row) -> set[str]:
    return {system.key.predictor for system in row.systems if system.key.predictor}


def _has_setting(row: Row, name: str) -> bool:
    records = (record for system in row.systems for record in system.records)
    if name == "rejected_parameters":
        return any(record.wording for record in records)
    return any(name in record.settings for record in records)


def _names_of(alike: Sequence[Row], rows: Sequence[Row]) -> str:
    """A model's name stands for all its rows."""
    names = []
    for row in alike:
        model = row.row_label.model
        of_the_model = [other for other in rows if other.row_label.model == model]
        names.append(model if model and set(of_the_model) <= set(alike) else row.label)
    return in_words(list(dict.fromkeys(names)))
