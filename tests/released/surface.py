"""All that a program can lean on, as lines of text. A later release may only add to them."""

import inspect
from importlib.metadata import entry_points

import typer

import propara_eval
from propara_eval.cli import _app
from propara_eval.runs.registry import GROUP, find_predictor

MODULES = "propara_eval.predictors."
_RULES, _DIRECT = "results/rules-kiln", "results/direct-kiln"
# The commands whose JSON is pinned. They run in a copy of the stored folder.
COMMANDS = {
    "score": ["score", _RULES, "--gold", "kiln", "--ci", "--json"],
    "score-recipes": ["score", "results/direct-toast", "--gold", "toast", "--json"],
    "compare": ["compare", _RULES, _DIRECT, "--gold", "kiln", "--json"],
    "explain": ["explain", _RULES, "--gold", "kiln", "--json"],
    "run": ["run", "--from", _DIRECT, "--out", "again", "--set", "offline=true", "--json"],
    "data": ["data", "list", "--json"],
    "audit": ["audit", "kiln", "--json"],
    "leaderboard": ["leaderboard", "--format", "json"],
}


def python_names():
    for name in propara_eval.__all__:
        yield name
        value = getattr(propara_eval, name)
        if inspect.isclass(value):
            yield from (f"{name}.{member}" for member in vars(value) if member[0] != "_")
        if callable(value) and name != "Predictor":
            yield from _parameters(name, value)


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name[0] != "_":
            yield f"{name}({place}: {parameter.name}{default})"


def flags(command=None, path="propara-eval"):
    command = command or typer.main.get_command(_app(None))
    yield path
    for parameter in command.params:
        yield from (f"{path} {spelling}" for spelling in parameter.opts)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from flags(subcommand, f"{path} {name}")


def predictors():
    for point in entry_points(group=GROUP):
        if point.value.startswith(MODULES):
            yield point.name
            for setting in find_predictor(point.name).settings.values():
                yield f"{point.name} {setting.name}={setting.default!r}"


def json_keys(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from json_keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from json_keys(inner, f"{path}[]")
