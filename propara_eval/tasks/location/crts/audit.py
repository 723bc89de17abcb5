"""The audit's checks of a corpus, and mechanical fixes for the faults that are certain.

A fault is certain if the labels alone prove it. A suspicion is a label that seems from the wording
to break a rule, and many are false positives.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from propara_eval.core.documents import Document, fold
from propara_eval.core.errors import listing, quote
from propara_eval.tasks.words import aliases, shared_aliases

from ..grids import ABSENT, CREATE, DESTROY, MOVE, NONE, UNKNOWN, LocationGrid, Track, states_of
from . import ErrorType
from .edits import Correction, Edit, address_of, apply_edit
from .mentions import DETERMINERS, EVENT_VERBS, Mention, find_mentions, stems, vocabulary

_GROUPS = {
    "Referent uniqueness": (ErrorType.NAME_CONFUSION, ErrorType.PART_WHOLE, ErrorType.CONDITIONAL),
    "Temporal atomicity": (ErrorType.MULTIPLE, ErrorType.DUPLICATE),
    "Complete state accounting": (
        ErrorType.MISSING_TRANSITION,
        ErrorType.GENERAL_LOCATION,
        ErrorType.INCONSISTENT_CODING,
    ),
    "Paragraph issues": (ErrorType.NON_PROCESS,),
}
GROUP_OF = {type: group for group, types in _GROUPS.items() for type in types}


class Check(NamedTuple):
    name: str
    type: ErrorType
    is_certain: bool = False


RECREATED = Check("created again", ErrorType.NAME_CONFUSION, is_certain=True)
DUPLICATE_NAME = Check("duplicate name", ErrorType.NAME_CONFUSION, is_certain=True)
CASE_ONLY = Check("names differ only in case", ErrorType.NAME_CONFUSION, is_certain=True)
OVERLAP = Check("overlapping names", ErrorType.NAME_CONFUSION, is_certain=True)
PART_WHOLE = Check("part-whole split", ErrorType.PART_WHOLE)
CONDITIONAL = Check("conditional branch", ErrorType.CONDITIONAL)
TWO_EVENTS = Check("two events in a step", ErrorType.MULTIPLE)
REPEATED = Check("repeated event", ErrorType.DUPLICATE)
MISSING_CHANGE = Check("missing change", ErrorType.MISSING_TRANSITION)
COARSE_LOCATION = Check("location less specific than the text", ErrorType.GENERAL_LOCATION)
FOREIGN_LOCATION = Check("location not in the text", ErrorType.GENERAL_LOCATION)
# A chain is broken where a step starts at another location than the previous step ended at.
BROKEN_CHAIN = Check("broken chain", ErrorType.INCONSISTENT_CODING, is_certain=True)
TWO_CODINGS = Check("one verb coded two ways", ErrorType.INCONSISTENT_CODING)
NO_PROCESS = Check("no process", ErrorType.NON_PROCESS)

CHECKS = (
    RECREATED, DUPLICATE_NAME, CASE_ONLY, OVERLAP, PART_WHOLE, CONDITIONAL,
    TWO_EVENTS, REPEATED,
    MISSING_CHANGE, COARSE_LOCATION, FOREIGN_LOCATION, BROKEN_CHAIN, TWO_CODINGS,
    NO_PROCESS,
)  # fmt: skip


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


class Finding(NamedTuple):
    check: Check
    paragraph: str
    # None if the finding is not about one step.
    step: int | None
    # The participant's index in the paragraph, from 0. None if it is not about one participant.
    position: int | None
    evidence: str

    def to_dict(self, document: Document) -> dict[str, Any]:
        check, paragraph, step, position, evidence = self
        return {
            "paragraph": paragraph,
            "step": step,
            "participant": None if position is None else document.entities[position],
            "group": GROUP_OF[check.type],
            "type": check.type.value,
            "check": check.name,
            "certain": check.is_certain,
            "evidence": evidence,
            "sentence": (document.sentences[step - 1] or None) if step else None,
        }


def audit_grids(grids: Sequence[LocationGrid]) -> list[Finding]:
    """The findings in the order of the paragraphs and their steps."""
    order = {grid.document.id: index for index, grid in enumerate(grids)}
    findings = [*(fault for grid in grids for fault in find_faults(grid)), *_find_suspicions(grids)]
    return sorted(findings, key=lambda finding: (order[finding.paragraph], finding.step or 0))


def find_faults(grid: LocationGrid) -> Iterator[Finding]:
    yield from _clashing_names(grid)
    for position, track in enumerate(grid.tracks):
        for check, step, evidence in (*_broken_chains(track), *_first_recreation(track)):
            yield Finding(check, grid.document.id, step, position, evidence)


def _clashing_names(grid: LocationGrid) -> Iterator[Finding]:
    for (earlier, first), (later, second) in combinations(enumerate(grid.document.entities), 2):
        if first == second:
            check, evidence = DUPLICATE_NAME, f"participant {earlier + 1} has this name too"
        elif first.casefold() == second.casefold():
            check, evidence = CASE_ONLY, f"{quote(first)} is listed too"
        elif shared := shared_aliases(first, second):
            names = listing(map(quote, sorted(shared)))
            check, evidence = OVERLAP, f"{names} also names {quote(first)}"
        else:
            continue
        yield Finding(check, grid.document.id, None, later, evidence)


def _broken_chains(track: Track) -> Iterator[tuple[Check, int, str]]:
    for step, (previous, change) in enumerate(pairwise(track), 2):
        if previous.after != change.before:
            ends, starts = quote(previous.after), quote(change.before)
            yield BROKEN_CHAIN, step, f"step {step - 1} ends at {ends}, and this starts at {starts}"


def _first_recreation(track: Track) -> Iterator[tuple[Check, int, str]]:
    actions = [change.action for change in track]
    if DESTROY not in actions:
        return
    destroyed = actions.index(DESTROY) + 1
    if CREATE in actions[destroyed:]:
        created = actions.index(CREATE, destroyed) + 1
        yield RECREATED, created, f"destroyed in step {destroyed}, and created in step {created}"


def _find_suspicions(grids: Sequence[LocationGrid]) -> Iterator[Finding]:
    mentions_by_grid = [(grid, find_mentions(grid)) for grid in grids]
    for grid, mentions in mentions_by_grid:
        for mention in mentions:
            for check, evidence in _doubts(grid, mention):
                yield Finding(check, grid.document.id, mention.step, mention.position, evidence)
        yield from _repeated_events(grid, mentions)
        yield from _doubtful_locations(grid)
        yield from _no_process(grid)
    yield from _verbs_coded_two_ways(mentions_by_grid)


def _doubts(grid: LocationGrid, mention: Mention) -> Iterator[tuple[Check, str]]:
    action, before, _ = mention.change
    condition = _CONDITION.search(grid.document.sentences[mention.step - 1])
    if condition and action != NONE:
        yield CONDITIONAL, f"{action} depends on {quote(condition[0])}"
    lead = [word for word in mention.lead if word != "of"]
    if before != ABSENT and _PORTIONS.intersection(lead[:1]):
        yield PART_WHOLE, f"the step is about a part of it, and the whole is coded {action}"
    if not mention.predicate:
        return
    verb, *rest = mention.predicate
    # "Freezes and becomes ice" is one event, so the second verb must be of another kind.
    linked_words = (word for previous, word in pairwise(rest) if previous in _LINKS)
    later_actions = {EVENT_VERBS[word] for word in linked_words if word in EVENT_VERBS}
    if later_actions - {EVENT_VERBS[verb]} and action != NONE:
        yield TWO_EVENTS, f"two verbs tell of it, and one {action} is coded"
    if action == NONE and before != ABSENT:
        step_actions = {track[mention.step - 1].action for track in grid.tracks}
        if EVENT_VERBS[verb] == DESTROY and CREATE in step_actions:
            yield MISSING_CHANGE, "it seems to turn into what is created, and is coded NONE"
        elif EVENT_VERBS[verb] == MOVE and _goes_elsewhere(rest, before):
            yield MISSING_CHANGE, f"it seems to move, and stays at {quote(before)}"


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
                yield Finding(REPEATED, grid.document.id, mention.step, mention.position, evidence)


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
                yield Finding(FOREIGN_LOCATION, document.id, step, position, evidence)
            elif step and (part := _part_named(document.sentences[step - 1], location)):
                phrase = part + location
                evidence = f"the label is {quote(location)}, and the text has {quote(phrase)}"
                yield Finding(COARSE_LOCATION, document.id, step, position, evidence)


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
        yield Finding(NO_PROCESS, grid.document.id, None, None, evidence)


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
                yield Finding(TWO_CODINGS, paragraph, mention.step, mention.position, evidence)


def mechanical_fixes(grid: LocationGrid) -> Iterator[Correction]:
    """Corrections that leave the paragraph with no certain fault. They never change the text."""
    while fault := next(find_faults(grid), None):
        reason, edit = _fix(grid, fault)
        grid = apply_edit(grid, edit)
        yield Correction(grid.document.id, fault.check.type, reason, (edit,))


def _fix(grid: LocationGrid, fault: Finding) -> tuple[str, Edit]:
    assert fault.position is not None
    position, names = fault.position, grid.document.entities
    name, address, track = names[position], address_of(grid, position), grid.tracks[position]
    if fault.check is RECREATED:
        edit = Edit("split", str(fault.step), address, _unused_name(name, "new", names))
        return "What appears after the destruction is another referent.", edit
    if fault.check is BROKEN_CHAIN:
        # Any `set` rebuilds the track from its states, so each step starts where the last ended.
        edit = Edit("set", "0", address, track[0].before)
        return "Each step starts where the one before ended.", edit
    taken = {alias for other in names[:position] for alias in aliases(fold(other))}
    if unshared := [alias for alias in aliases(name) if alias and fold(alias) not in taken]:
        edit = Edit("rename", "", address, "; ".join(unshared))
        if edit.value not in names:
            return "A shared alias stays with the first to bear it.", edit
    if any(fold(names[i]) == fold(name) and grid.tracks[i] == track for i in range(position)):
        return "One referent is listed twice.", Edit("remove", "", address)
    edit = Edit("rename", "", address, _unused_name(name, "second", names))
    return "Two referents bear one name.", edit


def _unused_name(name: str, word: str, names: Sequence[str]) -> str:
    """Make a name that no participant has: `new ice`, or else `new ice 2` and so on."""
    taken = {alias for other in names for alias in aliases(fold(other))}
    prefixed = [f"{word} {alias}" for alias in aliases(name) if alias] or [f"{word} participant"]
    new_aliases, number = prefixed, 1
    while not taken.isdisjoint(map(fold, new_aliases)):
        number += 1
        new_aliases = [f"{alias} {number}" for alias in prefixed]
    return "; ".join(new_aliases)
