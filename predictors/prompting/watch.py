"""Stopping a run whose first replies to some kind of question show that it is not working."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from propara_eval import InputError
from propara_eval.questions.chat import NO_REPLY, Prompt, Reply, Request
from propara_eval.questions.kinds import Question

from .options import Options

# The number of questions to see done before stopping a run for each fault, shared out among the
# kinds of question.
ENOUGH_IF_CUT_OFF = 20
ENOUGH_IF_UNREADABLE = 150
# A batch cannot be stopped halfway, so a large run sends this many requests ahead.
TRIAL_BATCH = 50
_SHOWN_CHARACTERS = 300


@dataclass
class _Tally:
    responses: int = 0
    replies: int = 0
    # The useless replies by their fault, and one of each.
    useless: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Reply] = field(default_factory=dict)


class Watch:
    def __init__(
        self,
        options: Options,
        questions: Mapping[Prompt, Question],
        is_usable: Callable[[Question, Reply], bool],
        *,
        is_batched: bool,
    ) -> None:
        self._options, self._questions, self._is_usable = options, questions, is_usable
        self._tallies = {question.kind: _Tally() for question in questions.values()}
        # A trial batch is spread over all the documents, so fewer of its replies are enough.
        self._enough = ENOUGH_IF_CUT_OFF if is_batched else ENOUGH_IF_UNREADABLE
        # The questions that have been asked, and are not yet done.
        self._open: set[Prompt] = set()
        self._has_repeated = False

    @property
    def wants_a_trial(self) -> bool:
        has_seen_enough = all(self._has(tally, self._enough) for tally in self._tallies.values())
        return not (self._options.keep_going or has_seen_enough)

    def holds_back(self, request: Request) -> bool:
        """Repeats delay the verdict, so until then no more questions are open than are done."""
        if not self._has_repeated or request.prompt.opening in self._open:
            return False
        done = sum(tally.responses for tally in self._tallies.values())
        return self.wants_a_trial and len(self._open) >= max(done, ENOUGH_IF_CUT_OFF)

    def expect(self, request: Request) -> None:
        self._open.add(request.prompt.opening)
        self._has_repeated |= request.is_repeat

    def see(self, prompt: Prompt, replies: Iterable[Reply]) -> None:
        """Take note of a question that is done, with the replies that count."""
        self._open.discard(prompt)
        question = self._questions[prompt]
        tally = self._tallies[question.kind]
        if self._options.keep_going or self._has(tally, ENOUGH_IF_UNREADABLE):
            return
        tally.responses += 1
        for reply in replies:
            tally.replies += 1
            if not self._is_usable(question, reply):
                fault = "empty" if reply == NO_REPLY else reply.ending
                tally.useless[fault] += 1
                tally.examples.setdefault(fault, reply)

    def stop_if_not_working(self) -> None:
        """Called before each request leaves."""
        for kind, tally in self._tallies.items():
            plainly_broken = tally.useless["truncated"] + tally.useless["empty"]
            judged = ((ENOUGH_IF_CUT_OFF, plainly_broken), (self._enough, tally.useless.total()))
            if any(self._has(tally, enough) and 2 * bad > tally.replies for enough, bad in judged):
                raise self._stop(kind, tally)

    def _has(self, tally: _Tally, enough: int) -> bool:
        return tally.responses * len(self._tallies) >= enough

    def _stop(self, kind: str, tally: _Tally) -> InputError:
        ((fault, count),) = tally.useless.most_common(1)
        example = tally.examples[fault]
        what, fix = self._diagnosis(fault, example)
        text = example.text
        shown = repr(text[:_SHOWN_CHARACTERS]) + ("..." if len(text) > _SHOWN_CHARACTERS else "")
        return InputError(
            f"Stopped early: {tally.useless.total():,} of the first {tally.replies:,} replies to "
            f"the {kind} question give no answer, and {count:,} of those {what}. One of them:\n"
            f"  {shown if text else '(no text at all)'}\n"
            f"{fix} To go on as it is, add --set keep_going=true."
        )

    def _diagnosis(self, fault: str, example: Reply) -> tuple[str, str]:
        options = self._options
        if options.is_plain and fault in ("stop", "truncated"):
            if example.logprobs:
                return "are not numbers", "The model may overflow in half precision: check extra."
            return "do not follow the examples", "Try more examples, or --predictor llm-choice."
        if fault == "truncated" and options.max_tokens is None:
            fix = "If the model thinks at length, turn that down in extra, or give it more context."
            return "were cut off, with all the room that they could have", fix
        if fault == "truncated" and options.max_tokens:
            more_room = f"--set max_tokens={8 * options.max_tokens}"
            fix = f"Try {more_room}, or leave max_tokens out."
            if options.backend == "openai" and not example.text:
                fix = (
                    "The model spent them on thinking. The cheap fix is less thinking: --set "
                    """'extra={"reasoning_effort": "low"}', or "none" if the model takes that. """
                    f"Or pay for more, with {more_room}."
                )
            return f"were cut off at max_tokens={options.max_tokens}", fix
        if fault == "refused":
            return "were refused", "Check the service's content filter, or try another --model."
        if fault == "empty":
            return "came without content on every try", "Check the server, and run again."
        takes_schema = options.backend != "transformers" and not options.structured
        schema = "--set structured=true, " if takes_schema else ""
        return "cannot be read, even when asked again", (
            f"Try {schema}other templates, another --model, or for a small one llm-choice. "
            "`propara-eval replies RUN --unparsed` shows them all."
        )
