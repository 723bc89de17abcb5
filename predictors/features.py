"""The features of the logistic-regression baseline."""

from collections.abc import Iterable

from propara_eval import Document
from propara_eval.tasks.words import word_stems

from .baselines import mentions
from .rules import event_in
from .sentences import Phrase, Sentence, Span, read_sentence

Features = dict[str, float]


class Participant:
    """One participant's mentions in a paragraph."""

    def __init__(self, document: Document, name: str) -> None:
        self.name = name
        self.sentences = [read_sentence(text) for text in document.sentences]
        self.mentions = [s.find(name) or s.find_head(name) for s in self.sentences]
        self.mentioned = [step for step, mention in enumerate(self.mentions) if mention]
        self.events = [
            m and event_in(s, m).name for s, m in zip(self.sentences, self.mentions, strict=True)
        ]

    def phase(self, step: int) -> str:
        """Where the step lies among the mentions."""
        if not self.mentioned:
            return "never"
        first, last = self.mentioned[0], self.mentioned[-1]
        if step < first:
            return f"before{min(first - step, 2)}"
        if step > last:
            return f"after{min(step - last, 2)}"
        return f"here:{step == first}:{step == last}" if self.mentions[step] else "between"


def tag_features(participant: Participant, others: Iterable[Participant], step: int) -> Features:
    sentence, mention = participant.sentences[step], participant.mentions[step]
    phase, mentioned, events = participant.phase(step), participant.mentioned, participant.events
    names = [phase, f"{phase} start:{step == 0}", f"{phase} end:{step == len(events) - 1}"]
    names += [
        f"{phase} rule:{events[step]}",
        f"{phase} full:{bool(sentence.find(participant.name))}",
    ]
    if mentioned:
        first, last = mentioned[0], mentioned[-1]
        names += [f"{phase} first:{events[first]}", f"{phase} last:{events[last]}"]
        names += [
            f"{phase} first at:{min(first, 2)}",
            f"{phase} left:{min(len(events) - 1 - last, 2)}",
        ]
        edge = first if step < first else last
        if step < first or step > last:
            side = f"{phase[:-1]} "
            names += _around(participant.sentences[edge], participant.mentions[edge], side)
    for other in others:
        if other is not participant and other.mentions[step]:
            names.append(f"{phase} other:{other.phase(step)} {other.events[step]}")
    if mention:
        names += _around(sentence, mention, "")
    else:
        names += [f"{phase} has:{stem}" for stem in sentence.stems]
    return dict.fromkeys(names, 1.0)


def step_features(participant: Participant, step: int, role: str) -> Features:
    """For choosing a location from a list: the words of the step, and those of the step before."""
    names = [role, *(f"has:{stem}" for stem in participant.sentences[step].stems)]
    if step:
        names += [f"previous:{stem}" for stem in participant.sentences[step - 1].stems]
    return dict.fromkeys(names, 1.0)


def phrase_features(
    participant: Participant, step: int, phrase: Phrase | None, role: str
) -> Features:
    """How well a phrase of the step fits as the location in this `role`. None is unknown."""
    if phrase is None:
        return {f"{role} unknown": 1.0}
    sentence, mention = participant.sentences[step], participant.mentions[step]
    start, end = phrase.span
    side = "unmentioned"
    if mention:
        side = "left" if end <= mention.start else "right" if start >= mention.end else "same"
    names = [side, f"{role} {side}", f"{role} cue:{phrase.cue}", f"cue:{phrase.cue} {side}"]
    names += [
        f"head:{sentence.stems[end - 1]}",
        f"words:{end - start}",
        f"{role} last:{phrase is sentence.phrases[-1]}",
    ]
    names += [
        f"cue:{phrase.cue} determiner:{phrase.has_determiner}",
        f"next:{sentence.words[end : end + 1]}",
    ]
    return dict.fromkeys(names, 1.0)


def presence_features(document: Document) -> list[list[Features]]:
    """Per ingredient and step."""
    named = mentions(document)
    stems = [word_stems(sentence) for sentence in document.sentences]
    named_at = [
        {i for i, track in enumerate(named) if track[step]} for step in range(document.steps)
    ]
    features = []
    for position, track in enumerate(named):
        last = None
        companions: set[int] = set()
        rows = []
        for step, others in enumerate(named_at):
            if track[step]:
                phase = "named again" if last is not None else "named"
                last = step
                companions |= others
            elif last is None:
                phase = "before" if any(track) else "never"
            else:
                phase = "waiting" if any(track[step:]) else "after"
            gap = -1 if last is None else min(step - last, 4)
            names = [f"{phase} gap:{gap}", f"{phase} others:{min(len(others), 3)}"]
            names += [
                f"{phase} companion:{bool(others & companions)}",
                f"{phase} at:{5 * step // document.steps}",
            ]
            names += [
                f"{phase} left:{min(document.steps - step, 3)}",
                f"{phase} is:{document.entities[position]}",
            ]
            names += [f"{phase} has:{stem}" for stem in sorted(stems[step])]
            if last is not None and last < step:
                names += [f"previous:{stem}" for stem in sorted(stems[step - 1])]
                names.append(f"shared words:{min(len(stems[step] & stems[last]), 4)}")
            rows.append(dict.fromkeys(names, 1.0))
        features.append(rows)
    return features


def _around(sentence: Sentence, mention: Span | None, prefix: str) -> list[str]:
    if mention is None:
        return []
    left, right = sentence.stems[: mention.start], sentence.stems[mention.end :]
    names = [f"left:{stem}" for stem in left] + [f"right:{stem}" for stem in right]
    names += [f"near left:{stem}" for stem in left[-3:]] + [
        f"near right:{stem}" for stem in right[:3]
    ]
    names += [f"previous:{left[-1:]}", f"next:{right[:1]}", f"subject:{len(left) <= 1}"]
    return [prefix + name for name in names]
