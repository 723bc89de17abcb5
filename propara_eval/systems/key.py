"""Which system it is, whatever its data and seed: its label, and all that could tell it apart."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.files import parse_json
from ..core.paths import ALIAS
from .published import REPLICAS

if TYPE_CHECKING:
    from ..runs.record import RunRecord

LONGEST_LABEL = 40
_LEAST_ROOM_FOR_MODEL = 20
# Two traits that are not settings: the hash of the prompts, and the `system_id`, which tells runs
# apart when nothing else does.
WORDING, VARIANT = "prompt_hash", "variant"
_HASH = re.compile(r"\b[0-9a-f]{12,}\b|\bhidden-\w+")


class Label(NamedTuple):
    """It reads as in `llm-grid (Qwen3-8B), temperature=0.7`."""

    name: str
    model: str = ""
    # What tells it from other rows of that name and model.
    distinctions: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name

    def __str__(self) -> str:
        return ", ".join([self.stem, *self.distinctions])

    def plus(self, *distinctions: str) -> "Label":
        return self._replace(distinctions=(*self.distinctions, *distinctions))


class Trait(NamedTuple):
    """One thing that decides a system's predictions, such as a setting."""

    # What a reader would call it, such as "wording".
    noun: str
    # None if the setting is off or empty, so that it equals an older run that lacks the setting.
    value: str | None
    # How a label says it. A value that would tell a reader nothing, such as a hash, has None.
    words: str | None


@dataclass(frozen=True)
class Key:
    # The label for readers, and the one for programs, in which nothing is shortened.
    short: Label
    full: Label
    # By name, with the most telling first. A file has none.
    traits: Mapping[str, Trait] = field(default_factory=dict)
    # The predictor of this package, or of a plug-in, that it is a run of.
    predictor: str | None = None
    # Whether a user or a paper chose its label. Systems with one chosen label share a row, if they
    # are on different golds.
    has_chosen_label: bool = False

    @classmethod
    def called(cls, name: str, *, has_chosen_label: bool = True) -> "Key":
        return cls(Label(name), Label(name), has_chosen_label=has_chosen_label)

    @property
    def is_replica(self) -> bool:
        return self.predictor in REPLICAS


def key_of(record: "RunRecord") -> Key:
    traits = dict(_traits_of(record))
    # Further labelled data makes another kind of system, whatever rows are beside it.
    further = (f"pretrained on {record.pretrained_on}",) if record.pretrained_on else ()
    # Added predictions have no predictor, only the name that the user gave.
    if not record.listed_as:
        short = Label(_shortened(record.name, LONGEST_LABEL)).plus(*further)
        return Key(short, Label(record.name).plus(*further), traits)
    name, model = _name_of_predictor(record), str(record.provenance.get("model") or "")
    room = max(LONGEST_LABEL - len(f"{name} ()"), _LEAST_ROOM_FOR_MODEL)
    label = Label(name, record.model_name or _shortened(_without_owners(model), room), further)
    return Key(label, Label(record.listed_as, model, further), traits, record.listed_as)


def _name_of_predictor(record: "RunRecord") -> str:
    original = REPLICAS.get(record.predictor or "")
    return f"replica of {original}" if original else str(record.listed_as)


def _traits_of(record: "RunRecord") -> Iterator[tuple[str, Trait]]:
    if record.listed_as:
        yield "predictor", Trait("predictor", record.listed_as, _name_of_predictor(record))
    for name, value in record.deciding_settings().items():
        yield from _traits_in(name, name, value)
    if not record.listed_as:
        yield "name", Trait("name", record.name, f"in full {record.name}")
    yield VARIANT, Trait(VARIANT, record.system_id, None)


def _traits_in(path: str, name: str, value: Any) -> Iterator[tuple[str, Trait]]:
    """A setting that holds JSON, such as `extra`, has a trait for each of its members."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):
            value = parse_json(value)
    if isinstance(value, dict):
        for member, inner in value.items():
            yield from _traits_in(f"{path}.{member}", member, inner)
    elif value is not None:
        is_inside_json = path != name
        is_set = bool(value) or is_inside_json
        noun = "wording" if name in (WORDING, "prompts") else name.replace("_", " ")
        yield path, Trait(noun, str(value) if is_set else None, _in_words(name, value))


def _in_words(name: str, value: Any) -> str | None:
    parts = value if isinstance(value, list) else [value]
    if any(isinstance(part, dict | list) for part in parts):
        return None
    # An alias hides a private folder, and tells a reader nothing: `elsewhere-1a2b3c4d/model`
    # becomes `model`.
    text = re.sub(f"{ALIAS.pattern}/", "", " + ".join(map(str, parts)))
    return None if _HASH.search(text) else f"{name}={text or 'none'}"


def _without_owners(model: str) -> str:
    """An ensemble lists its models with " + " between them."""
    first, *others = model.split(" + ")
    name = first.rstrip("/").rpartition("/")[2]
    return f"{name} + {len(others)} more" if others else name


def _shortened(text: str, longest: int) -> str:
    """It is cut in the middle, since the names of a family of models differ at their ends."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
