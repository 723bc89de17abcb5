"""Clustering a step's answers by their sentence embeddings, as OpenPI-C's authors do."""

from collections.abc import Callable, Sequence
from typing import Any

from propara_eval.core.documents import Grid
from propara_eval.core.errors import InputError, quote, require

from .answers import Answers, Article

AUTHORS_MODEL = "sentence-transformers/stsb-distilroberta-base-v2"
_LEAST_COSINE = 0.7

# From sentences to the table of their cosines with each other.
Cosines = Callable[[Sequence[str]], Sequence[Sequence[float]]]


def with_clusters(article: Grid, cosines_of: Cosines) -> Article:
    steps = [cluster(answers, cosines_of) for answers in article.tracks]
    tracks, clusters = zip(*steps, strict=True)
    return Article(article.document, tracks, clusters)


def cluster(answers: Answers, cosines_of: Cosines) -> tuple[Answers, tuple[int, ...]]:
    """The distinct answers in sorted order, and the cluster of each.

    An answer joins the first cluster whose every member it is close to, or else starts a new one.
    """
    distinct = tuple(sorted(set(answers)))
    clusters: list[list[int]] = []
    numbers = []
    for index, cosines in enumerate(cosines_of(distinct) if distinct else ()):
        fits = [all(cosines[member] > _LEAST_COSINE for member in members) for members in clusters]
        number = fits.index(True) if any(fits) else len(clusters)
        if number == len(clusters):
            clusters.append([])
        clusters[number].append(index)
        numbers.append(number)
    return distinct, tuple(numbers)


def load_cosines(model_name: str) -> Cosines:
    """A sentence's embedding is the mean of its tokens' states."""
    require("train", "torch", "transformers")
    import torch
    from transformers import AutoModel, AutoTokenizer

    try:
        tokenizer: Any = AutoTokenizer.from_pretrained(model_name)
        model = AutoModel.from_pretrained(model_name).eval()
    except (OSError, ValueError):
        raise InputError(
            f"Cannot load the model {quote(model_name)}. Check its name and the connection, or "
            "give --model a folder that holds it."
        ) from None

    @torch.no_grad()
    def cosines_of(sentences: Sequence[str]) -> Any:
        inputs = [tokenizer(each, truncation=True, return_tensors="pt") for each in sentences]
        means = torch.cat([model(**each).last_hidden_state.mean(1) for each in inputs])
        directions = torch.nn.functional.normalize(means)
        return (directions @ directions.T).tolist()

    return cosines_of
