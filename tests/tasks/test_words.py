"""Our stemmer and edit distance against NLTK's."""

from hypothesis import given, settings
from hypothesis import strategies as st
from nltk import PorterStemmer, edit_distance

from propara_eval import load_gold, states_of
from propara_eval.tasks.location.datasets import is_near
from propara_eval.tasks.words import porter

NLTK = PorterStemmer().stem
ENDINGS = (
    "s sses ies ied eed ed ing y at bl iz ational tional enci anci izer bli alli entli eli ousli "
    "ization ation ator alism iveness fulness ousness aliti iviti biliti fulli logi icate ative "
    "alize iciti ical ful ness al ance ence er ic able ible ant ement ment ent sion tion ion ou "
    "ism ate iti ous ive ize e ll ly sky dying news inning"
)


@settings(max_examples=1500)
@given(
    st.text("aeoybcltswxZ '", max_size=6), st.lists(st.sampled_from(ENDINGS.split()), max_size=3)
)
def test_porter_equals_nltk_on_made_up_words(stem, endings):
    word = stem + "".join(endings)
    assert porter(word) == NLTK(word)


def test_porter_equals_nltk_on_the_data(real_data):
    paragraphs, recipes = (load_gold(name, "train") for name in ("propara", "recipes"))
    texts = {s for g in paragraphs.grids for track in g.tracks for s in states_of(track)}
    for document in paragraphs.documents + recipes.documents:
        texts.update(document.entities, *(sentence.split() for sentence in document.sentences))
    assert len(texts) > 5000
    assert [text for text in texts if porter(text) != NLTK(text)] == []


@settings(max_examples=500)
@given(st.text("abc", max_size=6), st.text("abc", max_size=6))
def test_near_means_an_edit_distance_of_two(first, second):
    assert is_near(first, second) == (edit_distance(first, second) <= 2)
