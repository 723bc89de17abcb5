"""The location task on recipes, in MeeT's split; and MeeT's published files, which define it."""

import hashlib
from collections import defaultdict

from propara_eval.core.download import Pinned, fetch
from propara_eval.core.gold import Gold
from propara_eval.data.source import Source
from propara_eval.tasks.recipe_records import (
    RECIPES_173,
    RECIPES_693,
    Recipe,
    document_of,
    ingredients_of,
    load_recipes,
    steps_of,
)

from .grids import ABSENT, UNKNOWN, LocationGrid, Track, change_between, track_from_states
from .sheet import FormatName, LocationSheet

_MEET = "iamjanvijay/MeeT/cfdaacd12f028c31a3548c368bb2647c354405cd/logs/recipes/train"
_MEET_FILES = {
    name: Pinned(f"{_MEET}/{name}_predictions_best.tsv", sha256)
    for name, sha256 in [
        ("location/dev", "2705c5f45896ee22c1301e68c3c7cff3e7ff1c888bca0099c72fd6aa77efc76d"),
        ("location/test", "679a596ab91dc5500f40e818eea94ea3f5f78067412142ca611ed99d82c53596"),
        ("state/dev", "5d1d1781a787267892e90b1f88a1bcad6a731538c14e0f61143c13333b22cf30"),
        ("state/test", "f8f523bea34aaf4335070cc8204e097f6152d5363bf8f3334cd0142ce27adaea"),
    ]
}
_MEET_LOCATIONS = {split: _MEET_FILES[f"location/{split}"] for split in ("dev", "test")}
SIZES = {"train": 693, "dev": 86, "test": 87}
DOWNLOADS = (RECIPES_173, RECIPES_693, *_MEET_LOCATIONS.values())


def read_split(split: str) -> Gold:
    recipes = _all_recipes()
    held_out = {each: _recipes_named_in(file, recipes) for each, file in _MEET_LOCATIONS.items()}
    if split == "train":
        ids = {recipe["id"] for numbered in held_out.values() for recipe, _ in numbered.values()}
        chosen = [(r, set(ingredients_of(r))) for r in recipes if r["id"] not in ids]
    else:
        # Quirk: dev and test keep only the ingredients that MeeT's files name.
        chosen = list(held_out[split].values())
    return Gold("", split, "location", tuple(_grid(recipe, names) for recipe, names in chosen))


def read_meet_file(source: Source) -> LocationSheet:
    """One of MeeT's four published files. A state file brings its location file with it."""
    source.stream.seek(0)
    sha256 = hashlib.sha256(source.stream.read()).hexdigest()
    for split, locations in _MEET_LOCATIONS.items():
        states = _MEET_FILES[f"state/{split}"]
        if sha256 == locations.sha256:
            source.findings.notice(
                "this is MeeT's location file alone; its figures need its states"
            )
            return _meet_sheet(source, locations, None)
        if sha256 == states.sha256:
            source.findings.notice("MeeT's states are scored together with its location file")
            return _meet_sheet(source, locations, states)
    raise source.findings.refuse(
        None,
        "it is one of a pair of MeeT's files, which hold states and locations apart",
        "Join the two into one action file, as docs/recipe-locations.md describes",
    )


def _meet_sheet(source: Source, locations: Pinned, states: Pinned | None) -> LocationSheet:
    recipes = _recipes_named_in(locations, _all_recipes())
    unused = {tuple(row[:3]) for row in _rows(states) if row[3] == "OUTSIDE"} if states else set()
    sheet = LocationSheet("location", FormatName.ACTION, source.findings)
    for line, (number, step, name, _, before, after) in enumerate(_rows(locations), 1):
        recipe, _ = recipes[number]
        change = change_between(after if (number, step, name) in unused else before, after)
        sheet.ensure_rows(recipe["id"], name).append((int(step), change, line))
    return sheet


def _all_recipes() -> list[Recipe]:
    return load_recipes(RECIPES_173) + load_recipes(RECIPES_693)


def _rows(file: Pinned) -> list[list[str]]:
    return [line.split("\t") for line in fetch(file).read_text(encoding="utf-8").splitlines()]


def _recipes_named_in(file: Pinned, recipes: list[Recipe]) -> dict[str, tuple[Recipe, set[str]]]:
    """For each of the file's recipe numbers, the recipe and the ingredients that the file names."""
    names: dict[str, set[str]] = defaultdict(set)
    steps: dict[str, int] = defaultdict(int)
    for number, step, name, *_ in _rows(file):
        names[number].add(name)
        steps[number] = max(steps[number], int(step))
    by_length = defaultdict(list)
    for recipe in recipes:
        by_length[len(recipe["text"])].append((recipe, set(ingredients_of(recipe))))
    found = {}
    for number, named in names.items():
        fitting = [pair for pair in by_length[steps[number]] if named <= pair[1]]
        # One number fits two recipes. It stands for the one with fewer ingredients.
        recipe, _ = min(fitting, key=lambda pair: len(pair[1]))
        found[number] = recipe, named
    return found


def _grid(recipe: Recipe, kept: set[str]) -> LocationGrid:
    ingredients = ingredients_of(recipe)
    names = [name for name in dict.fromkeys(ingredients) if name in kept]
    # Quirk: a name that is listed twice is followed under its first index alone.
    tracks = tuple(_track(recipe, ingredients.index(name)) for name in names)
    return LocationGrid(document_of(recipe, names), tracks)


def _track(recipe: Recipe, index: int) -> Track:
    states: list[str] = [ABSENT]
    for step in steps_of(recipe):
        location = states[-1]
        if index in recipe["ingredients"].get(step, ()):
            listed = recipe["events"].get(step, {}).get("location")
            if listed:
                # Quirk: only the first of a step's locations counts.
                location = UNKNOWN if listed[0] == "unknown" else listed[0]
            elif location == ABSENT:
                location = UNKNOWN
        states.append(location)
    return track_from_states(states)
