"""The presence task, and RECIPES as it is published: the text in pickles, the labels in JSON."""

import json
from pathlib import Path

from propara_eval.core.documents import is_edition
from propara_eval.core.download import Pinned, fetch
from propara_eval.core.gold import Conventions, Gold
from propara_eval.data.task import DataSet, Reader, Task
from propara_eval.tasks import deferred, sample_dataset
from propara_eval.tasks.recipe_records import (
    RECIPES_173,
    RECIPES_693,
    Recipe,
    document_of,
    ingredients_of,
    load_recipes,
    steps_of,
)

from .formats import FORMATS, as_gold, converted_grids, match, read_file, read_values, recognise
from .grids import Presence, PresenceGrid
from .metrics import RECIPES

_LABELS = Pinned(
    "aditya2211/transformer-entity-tracking/629252a041027d458a0de73f997fa04cce879c74/"
    "gpt-entity-tracking/ingredient_type_annotations_dev_test.json",
    "e0fda1ce04998954e41dba25e38fab4fb07b882302f08e3ada91f42111f9ef97",
)
# Each split's file, and the part of its recipes that it takes, in the order of the label file.
_SPLITS = {
    "train": (RECIPES_693, slice(600)),
    "dev": (RECIPES_693, slice(600, None)),
    "test": (RECIPES_173, slice(None)),
}


def _read(split: str) -> Gold:
    file, part = _SPLITS[split]
    recipes = {recipe["id"]: recipe for recipe in load_recipes(file)}
    labelled = json.loads(fetch(_LABELS).read_bytes()).values()
    chosen = [labels for labels in labelled if labels["name"] in recipes][part]
    grids = [_grid(recipes[labels["name"]], labels["ingredient_types"]) for labels in chosen]
    return Gold("recipes", split, "presence", tuple(grids))


def _grid(recipe: Recipe, labels: dict[str, dict[str, list[int]]]) -> PresenceGrid:
    """`labels` has, for each step and kind of use, the ingredients' numbers from 1."""
    document = document_of(recipe, ingredients_of(recipe))
    by_step = [labels.get(step, {}) for step in steps_of(recipe)]

    def tracks(*kinds: str) -> tuple[Presence, ...]:
        used = [{number for kind in kinds for number in step.get(kind, ())} for step in by_step]
        numbers = range(1, len(document.entities) + 1)
        return tuple(tuple([number in step for step in used]) for number in numbers)

    return PresenceGrid(document, tracks("combined", "uncombined"), tracks("combined"))


_DATASET = DataSet(
    name="recipes",
    task="presence",
    sizes={"train": 600, "dev": 93, "test": 173},
    credit="Kiddon et al. (2016) and Bosselut et al. (2018); labels as released by Gupta and "
    "Durrett (2019). The text comes from a third party's copy. Neither source states a licence.",
    read=_read,
    downloads=(_LABELS, RECIPES_173, RECIPES_693),
    conventions=Conventions(
        rules=(
            "An ingredient's name may be cut short, or differ from the text's.",
            "Once ingredients are combined, a step that handles the mixture handles them all.",
            "A name that is listed twice stands for two portions, such as salt for the dough and "
            "salt for the filling. The first entry is usually used first.",
        )
    ),
    title="RECIPES",
    description="A system says which ingredients each step of a recipe uses, even once they are "
    "part of a mixture.",
)


TASK = Task(
    name="presence",
    formats=FORMATS,
    families=(RECIPES,),
    datasets=(
        _DATASET,
        sample_dataset("sample-recipes", "presence", {"train": 18, "dev": 6, "test": 6}),
    ),
    reader=Reader(recognise, read_file, read_values, as_gold, match),
    convert=converted_grids,
    prompting=deferred("presence.prompting:PROMPTING"),
    published=Path(__file__).with_name("published.toml"),
    is_same_document=is_edition,
    explainers={RECIPES.name: deferred("presence.explanation:EXPLAINER")},
)
