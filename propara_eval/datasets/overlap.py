"""Documents that repeat others, told by their text and not by their ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..documents import Document

# A document repeats another that has this much of its text, sentence for sentence.
# An edited copy does. ProPara's own splits have paragraphs that share 64%.
_SHARE = 0.75


def originals_of(documents: Iterable[Document], among: Iterable[Document]) -> Iterator[set[int]]:
    """For each document, the indexes of those that it repeats."""
    holders = defaultdict(set)
    for index, sentences in enumerate(map(_sentences, among)):
        for text in filter(None, (*sentences, "".join(sentences))):
            holders[text].add(index)
    for sentences in map(_sentences, documents):
        shared: Counter[int] = Counter()
        for sentence in sentences:
            shared.update(dict.fromkeys(holders.get(sentence, ()), len(sentence)))
        # The same text may have been cut into other steps.
        whole = "".join(sentences)
        most = {index for index, length in shared.items() if length > _SHARE * len(whole)}
        yield most.union(holders.get(whole, ()))


def _sentences(document: Document) -> list[str]:
    """Without what a tokeniser changes: letter case, spacing and punctuation."""
    return [re.sub(r"-[lr]rb-|[\W_]", "", sentence.casefold()) for sentence in document.sentences]
