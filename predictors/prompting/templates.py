"""The prompt templates: the packaged ones, and any that a user's folder replaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from propara_eval import InputError
from propara_eval.core.errors import listing, unknown_name
from propara_eval.core.files import read_versioned, to_json, write_atomically

from .chat import digest

# Of the copy in a run's folder.
FORMAT_VERSION = 1


class TemplateSet(NamedTuple):
    """A task's templates: their folder under prompts/, and their names without `.txt`."""

    folder: str
    names: Sequence[str]
    # The name of the template for the system message of a step-by-step scaffold.
    system: str = "system"
    grid_system: str = "grid-system"
    # Further templates, which these may include.
    base: "TemplateSet | None" = None
    # The wording before this one, in which stored runs and adapters may have been asked.
    earlier: "TemplateSet | None" = None

    def read(self) -> dict[str, str]:
        packaged = files("propara_eval.prompts") / self.folder
        names = [f"{name}.txt" for name in self.names]
        sources = {name: (packaged / name).read_text("utf-8") for name in names}
        return self.base.read() | sources if self.base else sources


@dataclass
class _Copy:
    templates: dict[str, str]


class Templates:
    def __init__(self, defaults: TemplateSet, sources: Mapping[str, str]) -> None:
        from jinja2 import DictLoader, StrictUndefined
        from jinja2.sandbox import SandboxedEnvironment

        self.system, self.grid_system = defaults.system, defaults.grid_system
        self._sources, self.hash = sources, digest(sources)[:12]
        self._environment = SandboxedEnvironment(
            loader=DictLoader(sources), undefined=StrictUndefined, trim_blocks=True,
            keep_trailing_newline=True, auto_reload=False,
        )  # fmt: skip
        # Each template's latest values and text. A step's questions share their system message.
        self._latest: dict[str, tuple[dict[str, object], str]] = {}

    @classmethod
    def packaged(cls, defaults: TemplateSet, folder: Path | None = None) -> "Templates":
        """With those in the folder in their place."""
        sources = defaults.read()
        return cls(
            defaults, sources | _replacements(folder, sorted(sources)) if folder else sources
        )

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


def as_recorded(defaults: TemplateSet, folder: Path | None, recorded_hash: str | None) -> Templates:
    """Today's wording, unless the hash is the earlier one's, or is empty as in old checkpoints."""
    if recorded_hash is not None and defaults.earlier:
        earlier = Templates.packaged(defaults.earlier, folder)
        if recorded_hash in (earlier.hash, ""):
            return earlier
    return Templates.packaged(defaults, folder)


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
