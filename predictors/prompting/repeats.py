"""When a question is asked again: with more room after a cut, or for the bare answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from propara_eval.questions.chat import NO_REPLY, Reply, Request
from propara_eval.questions.kinds import Question
from propara_eval.questions.reading import split_thinking
from propara_eval.questions.templates import Templates

from .scaffolds import Scaffold

# The token limits that a reply gets in turn, unless the user has fixed one.
LIMITS = (8192, 32768)
# A follow-up shows the model this much of the end of its reply.
_SHOWN_CHARACTERS = 8000


@dataclass(frozen=True)
class Repeats:
    scaffold: Scaffold
    templates: Templates
    has_fixed_limit: bool

    def after(self, question: Question, request: Request, reply: Reply) -> Request | None:
        """What to ask next, if anything. `request` is for the one sample that gave the reply."""
        prompt, sampling = request.prompt, request.sampling
        if prompt.is_plain:  # A base model cannot be told what went wrong.
            return None
        if reply.ending == "truncated":
            limit = next((limit for limit in LIMITS if limit > sampling.max_tokens), None)
            had_all_its_room = (reply.token_limit or sampling.max_tokens) >= sampling.max_tokens
            if self.has_fixed_limit or not (limit and had_all_its_room):
                return None
            return Request(prompt, sampling._replace(max_tokens=limit), request.samples, True)
        may_follow_up = reply.ending == "stop" and reply != NO_REPLY and not prompt.follow_up
        if not may_follow_up or self.scaffold.is_usable(question, reply):
            return None
        _, text = split_thinking(reply.text)
        shown = (text.strip() or reply.text.strip() or reply.reasoning)[-_SHOWN_CHARACTERS:]
        # A reply may end inside a character, which could not be sent back.
        shown = shown.encode(errors="replace").decode()
        again = self.templates.render("again", **self.scaffold.about(question))
        # Some servers refuse an empty message.
        prompt = prompt._replace(first_reply=shown or "...", follow_up=again)
        return Request(prompt, sampling, request.samples, is_repeat=True)

    def final(self, question: Question, replies: Sequence[Reply]) -> Reply:
        """The last reply that gives any answer, or else the last."""
        if len(replies) == 1:
            return replies[0]
        answering = [each for each in replies if self.scaffold.read(question, each) is not None]
        return (answering or replies)[-1]
