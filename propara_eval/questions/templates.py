"""The prompt templates: the packaged ones, and any that a user's folder replaces."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, listing, unknown_name
from ..core.files import read_versioned, to_json, write_atomically
from ..core.gold import Conventions
from .chat import digest

# Of the copy in a run's folder.
FORMAT_VERSION = 1
_PACKAGE = "propara_eval.prompts"


class TemplateSet(NamedTuple):
    """A task's templates."""

    # The name of a folder under prompts/, or the path of any other.
    folder: str | Path
    # Without `.txt`. By default, all but those for base models, whose names start with "plain-".
    names: Sequence[str] = ()
    # The name of the template for the system message of a step-by-step scaffold.
    system: str = "system"
    grid_system: str = "grid-system"
    # Further templates, which these may include.
    base: "TemplateSet | None" = None
    # Whether they may include conventions.txt, which is made from the data set.
    states_conventions: bool = True

    @property
    def files(self) -> Traversable:
        return self.folder if isinstance(self.folder, Path) else files(_PACKAGE) / self.folder

    @property
    def wordings(self) -> list[str]:
        """Each is a subfolder, whose templates replace those of the same names."""
        return sorted(each.name for each in self.files.iterdir() if _templates_in(each))

    def read(self, wording: str | None = None, own: Path | None = None) -> dict[str, str]:
        """A user's `own` folder may be laid out as prompts/ is, with a subfolder for each set."""
        for_chat = [name for name in _templates_in(self.files) if not name.startswith("plain-")]
        names = [f"{name}.txt" for name in self.names] or for_chat
        sources = self.base.read(wording, own) if self.base else {}
        sources |= {name: _text_of(self.files / name) for name in names}
        if wording:
            sources |= _among(self.files / wording, sources)
        if own:
            sources |= _among(own / self.files.name, sources)
        return sources

    def earlier(self) -> list[dict[str, str]]:
        """Its wordings in earlier releases, oldest first, for their runs and adapters."""
        return list(
            json.loads((files(_PACKAGE) / "earlier.json").read_bytes()).get(self.folder, [])
        )


@dataclass
class _Copy:
    templates: dict[str, str]


class Templates:
    def __init__(self, defaults: TemplateSet, sources: Mapping[str, str]) -> None:
        from jinja2 import DictLoader, StrictUndefined
        from jinja2.sandbox import SandboxedEnvironment

        self.system, self.grid_system = defaults.system, defaults.grid_system
        self._sources, self.hash = sources, digest(sources)[:12]
        # An earlier wording lacks the follow-up, and so gets today's.
        loader = DictLoader(defaults.read() | {**sources})
        self._environment = SandboxedEnvironment(
            loader=loader, undefined=StrictUndefined, trim_blocks=True,
            keep_trailing_newline=True, auto_reload=False,
        )  # fmt: skip
        # Each template's latest values and text. A step's questions share their system message.
        self._latest: dict[str, tuple[dict[str, object], str]] = {}

    @classmethod
    def packaged(
        cls,
        defaults: TemplateSet,
        conventions: Conventions,
        folder: Path | None = None,
        recorded_hash: str | None = None,
        wording: str | None = None,
    ) -> "Templates":
        """With those in the folder in their place. A hash may choose an earlier wording instead.

        An empty hash, as the first checkpoints have, chooses the oldest.
        """
        if wording and wording not in defaults.wordings:
            raise unknown_name("wording", wording, defaults.wordings)
        sources = defaults.read(wording, folder)
        if defaults.states_conventions:
            sources["conventions.txt"] = _as_template(conventions)
        replacements = _replacements(folder, defaults, sources) if folder else {}
        for released in defaults.earlier() if recorded_hash is not None else ():
            earlier = cls(defaults, released | replacements)
            if recorded_hash in (earlier.hash, ""):
                return earlier
        return cls(defaults, sources | replacements)

    @classmethod
    def read(cls, defaults: TemplateSet, path: Path) -> "Templates":
        return cls(defaults, read_versioned(path, FORMAT_VERSION, _Copy).templates)

    def write(self, path: Path) -> None:
        write_atomically(
            path, to_json({"format_version": FORMAT_VERSION, "templates": self._sources})
        )

    def render(self, name: str, **values: object) -> str:
        from jinja2 import TemplateError

        if (latest := self._latest.get(name)) and latest[0] == values:
            return latest[1]
        try:
            text = self._environment.get_template(f"{name}.txt").render(values).strip()
        except (TemplateError, TypeError) as error:
            raise InputError(
                f"The template {name}.txt, or one that it includes, fails: {error}. "
                f"Write it in Jinja, with the variables {listing(values)}."
            ) from None
        self._latest[name] = values, text
        return text


def _as_template(conventions: Conventions) -> str:
    lines = [f"- {rule}" for rule in conventions.rules]
    if conventions.labels:
        usual = f"The usual {conventions.labels_are} are, commonest first: {conventions.labels}."
        lines.append(f"- {usual}")
    text = "\n".join(["The answers that you are marked against follow these conventions:", *lines])
    return f"{{% raw %}}{text}\n{{% endraw %}}" if lines else ""


def _replacements(folder: Path, defaults: TemplateSet, known: Mapping[str, str]) -> dict[str, str]:
    """Those at the top of a user's folder, and those in its subfolder for this set."""
    own = folder / defaults.files.name
    shipped = {name for each in files(_PACKAGE).iterdir() for name in _templates_in(each)}
    for place in (folder, own):
        # A misspelt name would silently change nothing. One of another set changes that set.
        for name in set(_templates_in(place)) - {*known, *shipped, *_templates_in(defaults.files)}:
            raise unknown_name("template", name, known, f"Rename it, or move it from {place}.")
    found = _among(own, known) | _among(folder, known)
    if not (found or (defaults.base and _among(folder / defaults.base.files.name, known))):
        raise InputError(
            f"{folder} holds no template for these prompts. Put any of "
            f"{listing(sorted(known), 20)} into it, or into {own}."
        )
    return found


def _templates_in(folder: Traversable) -> list[str]:
    names = (each.name for each in folder.iterdir()) if folder.is_dir() else ()
    return sorted(name for name in names if name.endswith(".txt"))


def _among(folder: Traversable, names: Collection[str]) -> dict[str, str]:
    return {name: _text_of(folder / name) for name in _templates_in(folder) if name in names}


def _text_of(file: Traversable) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as that.") from None
