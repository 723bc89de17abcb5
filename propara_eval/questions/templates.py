"""The prompt templates: the packaged ones, and any that a user's folder replaces."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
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

    def read(self) -> dict[str, str]:
        folder = self.folder if isinstance(self.folder, Path) else files(_PACKAGE) / self.folder
        texts = sorted(each.name for each in folder.iterdir() if each.name.endswith(".txt"))
        for_chat = [name for name in texts if not name.startswith("plain-")]
        names = [f"{name}.txt" for name in self.names] or for_chat
        sources = {name: (folder / name).read_text("utf-8") for name in names}
        return self.base.read() | sources if self.base else sources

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
    ) -> "Templates":
        """With those in the folder in their place. A hash may choose an earlier wording instead.

        An empty hash, as the first checkpoints have, chooses the oldest.
        """
        sources = defaults.read()
        if defaults.states_conventions:
            sources["conventions.txt"] = _as_template(conventions)
        replacements = _replacements(folder, sorted(sources)) if folder else {}
        for wording in defaults.earlier() if recorded_hash is not None else ():
            earlier = cls(defaults, wording | replacements)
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


def _replacements(folder: Path, known: list[str]) -> dict[str, str]:
    found = {}
    for path in sorted(folder.glob("*.txt")):
        if path.name not in known:  # A misspelt name would silently change nothing.
            raise unknown_name(
                "template", path.name, known, f"Rename it, or move it from {folder}."
            )
        try:
            found[path.name] = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as that.") from None
    if not found:
        raise InputError(f"{folder} holds no template. Give a folder with any of {listing(known)}.")
    return found
