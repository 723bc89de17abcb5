"""The questions of a task whose labels are short phrases, one for each entity and step."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.documents import Document, fold
from ..core.errors import InputError
from .chat import Reply
from .kinds import Kind, Prompting, Question
from .reading import read_phrase
from .templates import TemplateSet

_DEFAULTS = TemplateSet("default")
_PLAIN_DEFAULTS = TemplateSet("default", ("plain-text",))


def one_of(options_in: Callable[[Document], Sequence[str]]) -> Kind:
    """A question whose answer is among some options, which come from a document's text."""

    def options(question: Question) -> Sequence[str]:
        return options_in(question.document)

    def option_named(phrase: str, question: Question) -> str | None:
        if phrase in options(question):
            return phrase
        alike = [option for option in options(question) if fold(option) == fold(phrase)]
        return alike[0] if len(alike) == 1 else None

    def read(reply: Reply, question: Question, reasoning: bool) -> str | None:
        return read_phrase(reply, question, reasoning, "label", option_named)

    return Kind(read, options=options, option_end=".")


def prompting_from(folder: Path, **kinds: Kind) -> Prompting:
    """The folder has KIND.txt for each kind. With plain-KIND.txt, base models can be asked too.

    It may also replace the templates in prompts/default/.
    """
    for name in kinds:
        if not (folder / f"{name}.txt").is_file():
            raise InputError(
                f"{folder} lacks {name}.txt. Write it, and install it as package data."
            )
    chat = Prompting(TemplateSet(folder, base=_DEFAULTS), kinds)
    names = [path.stem for path in folder.glob("plain-*.txt")]
    if not all(f"plain-{name}" in names for name in kinds):
        return chat
    plain = TemplateSet(folder, names, "plain-text", base=_PLAIN_DEFAULTS, states_conventions=False)
    return chat._replace(plain=Prompting(plain, kinds))
