"""Whose weights answer a request. That and the request are all that a reply's key holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from propara_eval.questions.chat import Prompt, Sampling, digest
from propara_eval.runs.secrets import Secrets

from .options import Options


@dataclass(frozen=True)
class Weights:
    options: Options
    # As the back end gives these.
    identity: Mapping[str, Any]
    is_identified: bool

    @property
    def is_local(self) -> bool:
        return "revision" in self.identity

    @cached_property
    def description(self) -> dict[str, Any]:
        """A model in a folder is known by its hash alone, wherever it lies."""
        options = self.options
        name = "" if self.is_local and Path(options.model).is_dir() else options.model
        return {**self.identity, "model": name, "extra": options.extra_values}

    @cached_property
    def id(self) -> str:
        return digest(self.description)

    @cached_property
    def name(self) -> str:
        return name_of(self.identity, self.options.model)

    @cached_property
    def public_name(self) -> str:
        """A hash that no secret goes into."""
        named = {**self.identity, "model": self.options.model, "extra": self.options.extra}
        return digest(Secrets(named).hide(named))[:20]

    def key(self, prompt: Prompt, sampling: Sampling) -> str:
        return digest([self.description, prompt.key(), sampling])


def name_of(identity: Mapping[str, Any], model: object) -> str:
    """A hash of the server and the model's name there, which new weights may keep."""
    described = {"endpoint": identity.get("endpoint"), "model": model}
    return digest(Secrets(described).hide(described))
