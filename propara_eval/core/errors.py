"""The error for input that the user can fix, and the collector that gathers every problem."""

import errno
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from importlib.util import find_spec
from typing import NamedTuple

MAX_PROBLEMS = 10_000
SHOWN_PER_KIND = 5
# The flags of the command that is running, or those that a Python function has keywords for.
COMMAND_FLAGS: ContextVar[frozenset[str] | None] = ContextVar("flags", default=None)


class Problem(NamedTuple):
    """One fault in a file. `line` is None where no single line is to blame."""

    line: int | None
    what: str
    fix: str

    def describe(self, source: str) -> str:
        where = source if self.line is None else f"{source}:{self.line}"
        return f"{where}: {self.what}. {self.fix}."


class InputError(Exception):
    """Input that the user can fix. The message names the cause and the fix.

    `summary` is the message's first line, and `details` are the lines that follow it.
    `problems` has every fault that was found in a file, even those that the message leaves out.

    >>> error = InputError("a.tsv has 2 problems.", details=["One is this.", "One is that."])
    >>> print(error)
    a.tsv has 2 problems.
      One is this.
      One is that.
    """

    def __init__(
        self, message: str, problems: Sequence[Problem] = (), *, details: Iterable[str] = ()
    ) -> None:
        self.summary, self.details, self.problems = message, tuple(details), tuple(problems)
        super().__init__("\n  ".join([message, *self.details]))

    def reword(self, change: Callable[[str], str]) -> None:
        """Change each line of the message, for example to take a secret out of it."""
        self.summary, self.details = change(self.summary), tuple(map(change, self.details))
        self.problems = tuple(
            p._replace(what=change(p.what), fix=change(p.fix)) for p in self.problems
        )
        self.args = ("\n  ".join([self.summary, *self.details]),)


class Findings:
    """The problems and notices of one file, so that they can be reported together."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.problems: list[Problem] = []
        self.notices: list[str] = []

    def problem(self, line: int | None, what: str, fix: str) -> None:
        self.problems.append(Problem(line, what, fix))
        if len(self.problems) >= MAX_PROBLEMS:
            self.raise_problems()

    def refuse(self, line: int | None, what: str, fix: str) -> InputError:
        """Return an error for the caller to raise, when a problem makes further reading useless."""
        self.problems.insert(0, Problem(line, what, fix))
        return self._error(self.problems)

    def notice(self, text: str, line: int | None = None) -> None:
        where = f"{self.source}:{line}" if line else self.source
        text = f"{where}: {text}."
        if text not in self.notices:
            self.notices.append(text)

    def raise_problems(self) -> None:
        if self.problems:
            raise self._error(sorted(self.problems, key=lambda p: (p.line is None, p.line)))

    def _error(self, problems: list[Problem]) -> InputError:
        if len(problems) == 1:
            return InputError(problems[0].describe(self.source), problems)
        # Show only a few problems for each fix, so that a common fault cannot hide a rare one.
        seen: Counter[str] = Counter()
        shown = []
        for problem in problems:
            seen[problem.fix] += 1
            if seen[problem.fix] <= SHOWN_PER_KIND:
                shown.append(problem.describe(self.source))
        more = " or more" if len(problems) >= MAX_PROBLEMS else ""
        if hidden := len(problems) - len(shown):
            # What only a conversion would lose is no fault of the file, so `validate` finds none.
            are_losses = all(problem.fix.startswith("Pass --repair") for problem in problems)
            lister = "--repair" if are_losses else "`propara-eval validate`"
            shown.append(f"... and {hidden:,} more like these; {lister} lists them.")
        summary = f"{self.source} has {len(problems):,}{more} problems."
        return InputError(summary, problems, details=shown)


def from_os_error(error: Exception) -> InputError | None:
    """The message for a full disk or an unusable path, which the user can fix."""
    if not isinstance(error, OSError):
        return None
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return InputError(f"cannot write the output: {error.strerror}. Free some space.")
    if error.filename is None:
        return None
    return InputError(
        f"cannot use {os.fsdecode(error.filename)}: {error.strerror}. Check the path."
    )


def has_flag(flag: str) -> bool:
    """Whether the running command has the flag, so that an error message may suggest it."""
    flags = COMMAND_FLAGS.get()
    return flags is None or flag in flags


def quote(text: object) -> str:
    """A user's value as a message shows it: delimited, escaped and short."""
    shown = repr(text)
    return shown if len(shown) <= 70 else shown[:66] + "..." + shown[-1]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def in_words(texts: Sequence[str], conjunction: str = "and") -> str:
    """All of them, as in "a, b and c". Semicolons separate texts that hold commas."""
    *others, last = texts
    if any("," in text for text in texts):
        return f"{'; '.join(others)}; {conjunction} {last}" if others else last
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def nearest(name: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return by_folded[matches[0]] if matches else None


def unknown_name(kind: str, name: str, known: Iterable[str], fix: str = "") -> InputError:
    names = list(known)
    choices = f"The nearest is {quote(nearest(name, names))}; choose from {listing(names, 30)}."
    return InputError(
        f"There is no {kind} {quote(name)}. {choices if names else 'There are none.'} {fix}".strip()
    )


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"This needs {listing(missing)}. To install the {extra} extra, run: "
            f'pip install "propara-eval[{extra}]"'
        )
