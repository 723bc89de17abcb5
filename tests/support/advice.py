"""Checking that the flags and commands which a message suggests exist."""

import re
from functools import cache

import typer

from propara_eval.cli import COMMANDS, _app

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
QUOTED = re.compile(r"`([^`]*)`")


@cache
def _commands(name):
    return typer.main.get_command(_app(name))


def flags_of(words):
    """Those of the command that these words begin with."""
    command = _commands(words[0]) if words else _commands(None)
    for word in words[:3]:
        command = getattr(command, "commands", {}).get(word, command)
    return {"--help", *(flag for parameter in command.params for flag in parameter.opts)}


def assert_commands_exist(message):
    for quoted in QUOTED.findall(message):
        words = quoted.removeprefix("propara-eval ").split()
        if quoted.startswith("propara-eval ") or (words and words[0] in COMMANDS):
            assert words[0] in COMMANDS, message
            subcommands = getattr(_commands(words[0]).commands[words[0]], "commands", None)
            assert not (subcommands and words[1:]) or words[1] in subcommands, message
            assert set(FLAG.findall(quoted)) <= flags_of(words), message


def assert_advice_exists(message, arguments):
    """A flag outside a quoted command must be one of the command that was run."""
    assert_commands_exist(message)
    if named := set(FLAG.findall(QUOTED.sub("", message))) - set(arguments):
        assert named <= flags_of(arguments), message
