"""Suspicions: labels that seem from the wording to break a rule. Many are false positives."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from propara_eval.core.errors import quote

from ..grids import ABSENT, CREATE, DESTROY, MOVE, NONE, UNKNOWN, LocationGrid, states_of
from . import schema
from .mentions import DETERMINERS, EVENT_VERBS, Mention, find_mentions, stems, vocabulary
from .schema import Finding

_CONDITION = re.compile(r"\b(if|unless|either|otherwise|sometimes|depending)\b", re.IGNORECASE)
_PORTIONS = vocabulary("some part portion rest remaining most half other")
_LINKS = vocabulary("and then which before")
_TOWARDS = vocabulary("to into onto")
# In "to the left side of the heart", the groups are "left side of the " and "heart".
_PART_OF = re.compile(
    r"\b(?:in|into|on|onto|to|at|through) (?:the |an? )?((?:\w+ )?\w+ of (?:the |an? |your )?)"
    r"(?=(\w+(?: \w+){0,3}))",
    re.IGNORECASE,
)
_NOT_LOCATIONS = vocabulary("form kind type lot amount piece process out")
# These verbs may or may not destroy their subject: compare "becomes ice" with "becomes hot".
_VAGUE_VERBS = vocabulary("become change turn")
# If a smaller share of its steps change anything, a paragraph seems to describe no process.
_LEAST_ACTIVE_SHARE = 0.25
_LEAST_USES_OF_A_VERB = 3


def find_suspicions(grids: Sequence[LocationGrid]) -> Iterator[Finding]:
    mentions_by_grid = [(grid, find_mentions(grid)) for grid in grids]
    for grid, mentions in mentions_by_grid:
        for mention in mentions:
            for check, evidence in _doubts(grid, mention):
                yield Finding(check, grid.document.id, mention.step, mention.position, evidence)
        yield from _repeated_events(grid, mentions)
        yield from _doubtful_locations(grid)
        yield from _no_process(grid)
    yield from _verbs_coded_two_ways(mentions_by_grid)


def _doubts(grid: LocationGrid, mention: Mention) -> Iterator[tuple[schema.Check, str]]:
    action, before, _ = mention.change
    condition = _CONDITION.search(grid.document.sentences[mention.step - 1])
    if condition and action != NONE:
        yield schema.CONDITIONAL, f"{action} depends on {quote(condition[0])}"
    lead = [word for word in mention.lead if word != "of"]
    if before != ABSENT and _PORTIONS.intersection(lead[:1]):
        yield schema.PART_WHOLE, f"the step is about a part of it, and the whole is coded {action}"
    if not mention.predicate:
        return
    verb, *rest = mention.predicate
    # "Freezes and becomes ice" is one event, so the second verb must be of another kind.
    linked_words = (word for previous, word in pairwise(rest) if previous in _LINKS)
    later_actions = {EVENT_VERBS[word] for word in linked_words if word in EVENT_VERBS}
    if later_actions - {EVENT_VERBS[verb]} and action != NONE:
        yield schema.TWO_EVENTS, f"two verbs tell of it, and one {action} is coded"
    if action == NONE and before != ABSENT:
        step_actions = {track[mention.step - 1].action for track in grid.tracks}
        if EVENT_VERBS[verb] == DESTROY and CREATE in step_actions:
            yield schema.MISSING_CHANGE, "it seems to turn into what is created, and is coded NONE"
        elif EVENT_VERBS[verb] == MOVE and _goes_elsewhere(rest, before):
            yield schema.MISSING_CHANGE, f"it seems to move, and stays at {quote(before)}"


def _goes_elsewhere(words: Sequence[str], location: str) -> bool:
    is_there = location != UNKNOWN and set(stems(location)) <= set(words)
    return bool(_TOWARDS.intersection(words[:2])) and not is_there


def _repeated_events(grid: LocationGrid, mentions: Sequence[Mention]) -> Iterator[Finding]:
    """Find steps that describe a creation or destruction which an earlier step has described."""
    first_steps: dict[tuple[int, str], int] = {}
    for mention in mentions:
        if mention.is_made or EVENT_VERBS.get(mention.verb) == DESTROY:
            event = CREATE if mention.is_made else mention.verb
            first = first_steps.setdefault((mention.position, event), mention.step)
            if first != mention.step:
                evidence = f"step {first} tells of the same event"
                yield Finding(
                    schema.REPEATED, grid.document.id, mention.step, mention.position, evidence
                )


def _doubtful_locations(grid: LocationGrid) -> Iterator[Finding]:
    document = grid.document
    if not any(document.sentences):
        return
    known = {*stems(" ".join(document.sentences)), *DETERMINERS}
    for position, track in enumerate(grid.tracks):
        for step, (previous, location) in enumerate(pairwise((ABSENT, *states_of(track)))):
            if location in (previous, ABSENT, UNKNOWN):
                continue
            if not known.issuperset(stems(location)):
                evidence = f"the paragraph lacks a word of {quote(location)}"
                yield Finding(schema.FOREIGN_LOCATION, document.id, step, position, evidence)
            elif step and (part := _part_named(document.sentences[step - 1], location)):
                phrase = part + location
                evidence = f"the label is {quote(location)}, and the text has {quote(phrase)}"
                yield Finding(schema.COARSE_LOCATION, document.id, step, position, evidence)


def _part_named(sentence: str, location: str) -> str | None:
    """Find words such as "left side of the " that narrow the location down in the sentence."""
    words = stems(location)
    for part, whole in _PART_OF.findall(sentence):
        if stems(whole)[: len(words)] == words and _NOT_LOCATIONS.isdisjoint(stems(part)):
            return str(part)
    return None


def _no_process(grid: LocationGrid) -> Iterator[Finding]:
    steps = grid.document.steps
    active = sum(any(track[step].action != NONE for track in grid.tracks) for step in range(steps))
    if active < _LEAST_ACTIVE_SHARE * steps:
        evidence = f"something changes in {active} of its {steps} steps"
        yield Finding(schema.NO_PROCESS, grid.document.id, None, None, evidence)


def _verbs_coded_two_ways(
    mentions_by_grid: Sequence[tuple[LocationGrid, Sequence[Mention]]],
) -> Iterator[Finding]:
    """Does dying or melting end a participant? Report the uses that go against the majority."""
    uses: dict[str, list[tuple[str, Mention]]] = defaultdict(list)
    for grid, mentions in mentions_by_grid:
        for mention in mentions:
            verb = mention.verb
            is_ending = EVENT_VERBS.get(verb) == DESTROY and verb not in _VAGUE_VERBS
            if is_ending and mention.change.before != ABSENT:
                uses[verb].append((grid.document.id, mention))
    for verb, verb_uses in uses.items():
        if len(verb_uses) < _LEAST_USES_OF_A_VERB:
            continue
        destructions = [mention.change.action for _, mention in verb_uses].count(DESTROY)
        usually_destroys = destructions >= len(verb_uses) / 2
        for paragraph, mention in verb_uses:
            destroys = mention.change.action == DESTROY
            if destroys != usually_destroys:
                evidence = (
                    f"coded {mention.change.action}; the verb {quote(verb + '-')} is coded "
                    f"DESTROY in {destructions} of its {len(verb_uses)} uses"
                )
                yield Finding(
                    schema.TWO_CODINGS, paragraph, mention.step, mention.position, evidence
                )
