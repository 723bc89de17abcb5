"""The 866 recipes of Bosselut et al. (2018), from which two tasks' data sets are made."""

import io
from collections.abc import Sequence
from typing import Any, NoReturn

from propara_eval.core.documents import Document
from propara_eval.core.download import Pinned, fetch
from propara_eval.core.errors import InputError

_FOLDER = "ghamzak/Lexis/2046b08daac57dcd9c3f79bc46dbeb8b152be571/data/recipes"
# Named by their numbers of recipes, since the published names are not those of our splits.
RECIPES_173 = Pinned(
    f"{_FOLDER}/dev2.pickle", "aa6ae15fbb1d6c0efde1e5147be13da3b0e8666149c756af2d2e6e4f12f3dde5"
)
RECIPES_693 = Pinned(
    f"{_FOLDER}/test2.pickle", "76c6f4fd0123dcf9e5dbff0950823a965d9f4bdabdc3f8ecf7ac55264de1187c"
)

_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]"}
_NO_VERB = "<NO_CHANGE>"

Recipe = dict[str, Any]


def unpickle(data: bytes) -> list[Recipe]:
    import pickle  # Scoring ProPara loads this module too, and need not wait for that.

    class PlainUnpickler(pickle.Unpickler):
        """Loads lists, dicts, strings and numbers. It looks up no name, so no code can run."""

        def find_class(self, module: str, name: str) -> NoReturn:
            raise InputError(f"The recipes file names {module}.{name}, so it is not plain data.")

    return list(PlainUnpickler(io.BytesIO(data)).load())


def load_recipes(file: Pinned) -> list[Recipe]:
    return unpickle(fetch(file).read_bytes())


def steps_of(recipe: Recipe) -> list[str]:
    """The keys of its steps, in order."""
    return sorted(recipe["text"], key=int)


def ingredients_of(recipe: Recipe) -> list[str]:
    return [name.replace("_", " ").strip() for name in recipe["ingredient_list"]]


def document_of(recipe: Recipe, entities: Sequence[str]) -> Document:
    sentences, verbs = [], []
    for step in steps_of(recipe):
        sentences.append(" ".join([_BRACKETS.get(token, token) for token in recipe["text"][step]]))
        verbs.append(tuple(verb for verb in recipe["verb"].get(step, ()) if verb != _NO_VERB))
    return Document(recipe["id"], tuple(sentences), tuple(entities), tuple(verbs))
