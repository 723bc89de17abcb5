"""The names, flags, settings and JSON keys that any release offered are still there."""

import re
import shutil
from pathlib import Path

import pytest
import surface

STORED = Path(__file__).with_name("stored")


# CHANGELOG.md says why these now default to None.
CHANGED_DEFAULT = r"\b(resample_by|gold|split)='(document|propara|test)'"
# It also says why `tracker` now trains one network.
NO_COMPANIONS = r"(?<=^tracker companions=)'.+'"
# And why a prompted model's token limit is no longer fixed.
NO_LIMIT = r"^((?:gpt4o|llm)\S* max_tokens)=\d+$"
# And what replaces these.
REMOVED = {"tracker silver_epochs=0.0"}


@pytest.fixture(autouse=True)
def _in_a_copy(home, workdir):
    shutil.copytree(STORED, workdir, dirs_exist_ok=True)


def released(name):
    lists = STORED.parent.glob(f"stored*/surface/{name}.txt")
    return {line for path in lists for line in path.read_text().splitlines()} - REMOVED


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("python", surface.python_names),
        ("flags", surface.flags),
        ("predictors", surface.predictors),
    ],
)
def test_public_names_remain(name, listed):
    # An argument that has become optional breaks no program.
    missing = released(name) - set(listed()) - {line.replace("=None)", ")") for line in listed()}
    changed = {re.sub(CHANGED_DEFAULT, r"\1=None", line) for line in missing}
    changed = {re.sub(NO_LIMIT, r"\1=None", line) for line in changed}
    assert {re.sub(NO_COMPANIONS, "''", line) for line in changed} <= set(listed())


def test_json_keys_remain(cli):
    outputs = {name: cli(*command).json for name, command in surface.COMMANDS.items()}
    keys = {key for name, value in outputs.items() for key in surface.json_keys(value, f"{name} ")}
    # CHANGELOG.md says what replaces the export module.
    assert {key for key in released("json") - keys if not key.startswith("export ")} == set()
