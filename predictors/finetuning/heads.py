"""The output layers for locations: a CRF for the tags, and a span head for the places."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from propara_eval.tasks.location.grids import ABSENT, CREATE, MOVE, UNKNOWN, Track
from propara_eval.tasks.location.metrics.document import normal_form
from propara_eval.tasks.location.tags import Tag, tags_of

from ..lifecycle import FIRST, NEXT, best_tags
from .passages import LONGEST_SPAN, Span

# Finite, since a sum over nothing but -inf has no gradient.
_FORBIDDEN = -1e9
# The row of the transitions that scores a path's first tag.
_START = len(Tag)
# The size of the span head's keys.
_KEY_SIZE = 64
# The distance from a state to a span, in steps, is clipped to this.
_REACH = 3


def gold_path(track: Track) -> list[Tag]:
    """The valid path closest to the gold tags. They differ only if a participant is re-created."""
    return best_tags([[float(tag is gold) for tag in Tag] for gold in tags_of(track)])


class Crf(nn.Module):
    """A linear-chain CRF, in which paths that break the existence cycle have no probability.

    Its methods take one track's potentials: a row for each step, a column for each tag.
    """

    allowed: Tensor

    def __init__(self) -> None:
        super().__init__()
        # A row is the previous tag, and a column the next. The extra last row is the start.
        self.transitions = nn.Parameter(torch.zeros(len(Tag) + 1, len(Tag)))
        successors = [*(NEXT[tag] for tag in Tag), FIRST]
        allowed = [[tag in row for tag in Tag] for row in successors]
        self.register_buffer("allowed", torch.tensor(allowed), persistent=False)

    @torch.no_grad()
    def count(self, tracks: Iterable[Track]) -> None:
        """Set the transitions to their log-frequencies, adding one to each valid count."""
        counts = self.allowed.float()
        for track in tracks:
            for last, tag in pairwise([_START, *gold_path(track)]):
                counts[last, tag] += 1
        shares = counts / counts.sum(1, keepdim=True)
        self.transitions.copy_(torch.where(self.allowed, shares.log(), 0))

    def loss(self, potentials: Tensor, path: Sequence[Tag]) -> Tensor:
        return self.log_partition(potentials) - self.path_score(potentials, path)

    def path_score(self, potentials: Tensor, path: Sequence[Tag]) -> Tensor:
        tags = [int(tag) for tag in path]
        emitted = potentials[list(range(len(tags))), tags]
        return (emitted + self._constrained()[[_START, *tags[:-1]], tags]).sum()

    def log_partition(self, potentials: Tensor) -> Tensor:
        transitions = self._constrained()
        totals = transitions[_START] + potentials[0]
        for step in potentials[1:]:
            totals = (totals[:, None] + transitions[:_START]).logsumexp(0) + step
        return totals.logsumexp(0)

    def marginals(self, potentials: Tensor) -> Tensor:
        """Each tag's probability at each step, which is the log-partition's gradient."""
        with torch.enable_grad():
            potentials = potentials.detach().requires_grad_()
            return torch.autograd.grad(self.log_partition(potentials), potentials)[0]

    def best_path(self, potentials: Tensor) -> list[Tag]:
        transitions = self._constrained()
        totals = transitions[_START] + potentials[0]
        origins = []
        for step in potentials[1:]:
            best, origin = (totals[:, None] + transitions[:_START]).max(0)
            totals = best + step
            origins.append(origin)
        path = [int(totals.argmax())]
        for origin in reversed(origins):
            path.append(int(origin[path[-1]]))
        return [Tag(tag) for tag in reversed(path)]

    def _constrained(self) -> Tensor:
        return self.transitions.masked_fill(~self.allowed, _FORBIDDEN)


class SpanHead(nn.Module):
    """Scores locations from any encoder's vectors: one for each step, and one for each token."""

    def __init__(self, step_size: int, token_size: int) -> None:
        super().__init__()
        # The parts of a state's query: keys for a span's first and last token, then scores for
        # each distance in steps, each length in words, and unknown.
        self.sizes = [_KEY_SIZE, _KEY_SIZE, 2 * _REACH + 1, LONGEST_SPAN, 1]
        self.ask_start = nn.Linear(step_size, sum(self.sizes))
        self.ask_step = nn.Linear(step_size, sum(self.sizes))
        self.keys = nn.Linear(token_size, 2 * _KEY_SIZE)

    def forward(self, steps: Tensor, tokens: Tensor, spans: Sequence[Span]) -> Tensor:
        """Log-probabilities, a row for each state from 0: a column for each span, then unknown."""
        asked = torch.cat([self.ask_start(steps[:1]), self.ask_step(steps)])
        first, last, by_distance, by_length, unknown = torch.split(asked, self.sizes, 1)
        first_keys, last_keys = (self.keys(tokens) / math.sqrt(_KEY_SIZE)).chunk(2, 1)
        rows = [(span.step, span.word_count, span.first_token, span.last_token) for span in spans]
        table = torch.tensor(rows, dtype=torch.long, device=steps.device)
        step, words, first_token, last_token = table.view(-1, 4).T
        states = torch.arange(len(asked), device=steps.device)
        distance = (step + 1 - states[:, None]).clamp(-_REACH, _REACH) + _REACH
        scores = (first @ first_keys.T)[:, first_token] + (last @ last_keys.T)[:, last_token]
        scores = scores + by_distance.gather(1, distance) + by_length[:, words - 1]
        return torch.cat([scores, unknown], 1).log_softmax(1)


def span_loss(scores: Tensor, spans: Sequence[Span], track: Track) -> Tensor:
    """The loss of the initial location and each new one, skipping those that the text lacks."""
    locations = {0: track[0].before}
    locations |= {
        state: change.after
        for state, change in enumerate(track, 1)
        if change.action in (CREATE, MOVE)
    }
    loss = scores.new_zeros(())
    for state, location in locations.items():
        columns = [] if location == ABSENT else columns_of(location, spans)
        if columns:
            loss = loss - scores[state, columns].logsumexp(0)
    return loss


def best_places(scores: Tensor, spans: Sequence[Span], tags: Sequence[Tag]) -> list[str | None]:
    """The likeliest location at state 0 and after each creation or move, and None elsewhere.

    A move never goes to the location that it leaves.
    """
    texts = [*(span.text if span.is_place else UNKNOWN for span in spans), UNKNOWN]
    locations: list[str | None] = []
    here = None
    for row, tag in zip(scores.exp().tolist(), [Tag.CREATE, *tags], strict=True):
        is_new = tag in (Tag.CREATE, Tag.MOVE)
        if is_new:
            chances = dict.fromkeys(texts, 0.0)
            for text, chance in zip(texts, row, strict=True):
                chances[text] += chance
            if tag is Tag.MOVE:
                chances = {text: chance for text, chance in chances.items() if text != here}
            here = max(chances, key=chances.__getitem__, default=UNKNOWN)
        locations.append(here if is_new else None)
    return locations


def columns_of(location: str, spans: Sequence[Span]) -> list[int]:
    """The columns of `SpanHead`'s scores that match a location, exactly or else in normal form."""
    if location == UNKNOWN:
        return [len(spans)]
    exact = [column for column, span in enumerate(spans) if span.text == location.lower()]
    wanted = normal_form(location)
    return exact or [c for c, span in enumerate(spans) if normal_form(span.text) == wanted]
