"""Names and words: aliases, and the two stemmers that the metrics are defined with.

Importing NLTK takes longer than a whole scoring run, so its default variant of Porter's algorithm
is written out here. A test holds it to NLTK's results.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from stemming.porter2 import stem as _porter2

from propara_eval.core.documents import Document, Matcher, fold

_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "proceed", "exceed", "succeed")},
    **{word + end: word for word in ("inning", "outing", "canning") for end in ("", "s")},
    "skies": "sky",
    "dying": "die",
    "lying": "lie",
    "tying": "tie",
}
# In each table, the first suffix that the word ends with decides.
_DOUBLE_SUFFIXES = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize",
    "bli": "ble", "alli": "al", "entli": "ent", "eli": "e", "ousli": "ous", "ization": "ize",
    "ation": "ate", "ator": "ate", "alism": "al", "iveness": "ive", "fulness": "ful",
    "ousness": "ous", "aliti": "al", "iviti": "ive", "biliti": "ble", "fulli": "ful",
}  # fmt: skip
_DERIVATIONS = {
    "icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": "",
}  # fmt: skip
_ENDINGS = dict.fromkeys(
    (
        "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ou",
        "ism", "ate", "iti", "ous", "ive", "ize",
    ),
    "",
)  # fmt: skip


def aliases(name: str) -> list[str]:
    return [alias.strip() for alias in name.split(";")]


def shared_aliases(first: str, second: str) -> set[str]:
    return set(aliases(fold(first))) & set(aliases(fold(second))) - {""}


def name_matcher(names: Sequence[str]) -> Matcher:
    # Spacing is tried before letter case, which may be all that tells two participants apart.
    return Matcher(names, lambda name: ";".join(aliases(name)), fold)


@lru_cache(maxsize=1 << 16)
def porter2(word: str) -> str:
    return str(_porter2(word))


@lru_cache(maxsize=1 << 16)
def porter(word: str) -> str:
    word = word.lower()
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) <= 2:
        return word
    word = _drop_participle(_drop_plural(word))
    if len(word) > 2 and word[-1] == "y" and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    word = _replace(_shorten_double_suffix(word), _DERIVATIONS, least_measure=1)
    if word.endswith(("sion", "tion")):
        word = _replace(word, {"ion": ""}, least_measure=2)
    else:
        word = _replace(word, _ENDINGS, least_measure=2)
    if word.endswith("e"):
        word = _replace(word, {"e": ""}, least_measure=2 if _ends_short(word[:-1]) else 1)
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word


def word_stems(text: str) -> frozenset[str]:
    """The Porter stems of a text's words, for telling whether a step mentions a name."""
    return frozenset(map(porter, re.findall(r"[^\W_]+(?:[-/'][^\W_]+)*", text)))


def _shape(word: str) -> str:
    """The word as consonants (c) and vowels (v). A y after a consonant is a vowel."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape[-1:] == "c") else "c"
    return shape


def _measure(stem: str) -> int:
    """Porter's m: how many times a vowel is followed by a consonant."""
    return _shape(stem).count("vc")


def _ends_short(stem: str) -> bool:
    shape = _shape(stem)
    return shape == "vc" or (shape.endswith("cvc") and stem[-1] not in "wxy")


def _replace(word: str, suffixes: dict[str, str], least_measure: int) -> str:
    for suffix, replacement in suffixes.items():
        if word.endswith(suffix):
            stem = word.removesuffix(suffix)
            return stem + replacement if _measure(stem) >= least_measure else word
    return word


def _drop_plural(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) != 4):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _drop_participle(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replace(word, {"eed": "ee"}, least_measure=1)
    stem = word.removesuffix("ed" if word.endswith("ed") else "ing")
    if stem == word or "v" not in _shape(stem):
        return word
    if stem.endswith(("at", "bl", "iz")):
        return stem + "e"
    if stem[-2:] == stem[-1] * 2 and _shape(stem)[-1] == "c":
        return stem if stem[-1] in "lsz" else stem[:-1]
    return stem + "e" if _measure(stem) == 1 and _ends_short(stem) else stem


def _shorten_double_suffix(word: str) -> str:
    if word.endswith("alli") and _measure(word[:-4]):
        word = word[:-2]
    if word.endswith("logi"):
        return word[:-1] if _measure(word[:-3]) else word
    return _replace(word, _DOUBLE_SUFFIXES, least_measure=1)


def steps_naming_each_entity(document: Document) -> list[list[bool]]:
    """For each entity and step, whether the step has a word of the entity's name.

    A step without text counts as naming every entity, so no mistake in it is called implicit.
    """
    step_words = [word_stems(sentence) for sentence in document.sentences]
    return [
        [not words or not words.isdisjoint(word_stems(name)) for words in step_words]
        for name in document.entities
    ]
