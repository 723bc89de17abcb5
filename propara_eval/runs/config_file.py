"""Reading an experiment's TOML file. Each error names its key."""

import json
import os
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..core.errors import InputError, listing, unknown_name
from ..core.files import read_stored
from ..core.gold import CROSS_VALIDATION, SPLITS
from ..data.catalog import is_named, open_dataset
from .config import LISTED_IN, Config
from .plan import Model, settings_of_wording
from .registry import PredictorType, find_predictor
from .settings import REQUIRED

# A flag's own name serves as a key too.
_SYNONYMS = {"predictor": "predictors", "seed": "seeds", "set": "settings"}
# The flags that are short for a setting.
_SHORTHANDS = ("base_url", "checkpoint", "max_cost", "batch")
_OF_ONE_COMMAND = ("force", "dry_run", "json", "from", "config")
_LISTS = ("predictors", "gold", "train", "seeds", "prompts", "model")
_OF_ALL_MODELS = ("split", "folds", "train", "out", "seeds")
# These keys may stand at the top, and in a model's table.
_OF_ANY_MODEL = ("predictors", "gold", "limit")
_MOVE_UP = "It holds for the whole experiment. Move it above the first [table]."
_EMPTY_VALUE = "It is empty. Give a value, or leave the key out."
_KEYS = [each.name for each in fields(Config) if each.name != "settings"] + ["set", *_SHORTHANDS]


def read_config(path: Path) -> Config:
    try:
        stored = tomllib.loads(read_stored(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        fix = 'Write each line as key = "text", with straight quotes, or key = 5'
        raise InputError(f"{path} is not valid TOML: {error}. {fix}.") from None
    return _Reader(path).config(stored)


@dataclass(frozen=True)
class _Reader:
    """It checks each value where it knows the key, and starts paths from the file's folder."""

    path: Path

    def config(self, stored: dict[str, Any]) -> Config:
        values = self._table(stored, "", _SYNONYMS)
        tables, shared = values.pop("models", {}), self._table(values.pop("settings", {}), "set")
        shorthands = {name: values.pop(name) for name in _SHORTHANDS if name in values}
        config = self._checked(values, "")
        # Before the settings, so that a misplaced key is not blamed for what it would have set.
        models = self._models(tables, config.predictors)
        names = [*config.predictors, *(name for model in models for name in model.predictors)]
        if misplaced := shared.keys() & {*_OF_ALL_MODELS, *_OF_ANY_MODEL}:
            raise self._error(f"set.{min(misplaced)}", _MOVE_UP)
        listed = {setting for setting, key in LISTED_IN.items() if key in values}
        if twice := shared.keys() & {*shorthands, *listed}:
            raise self._error(f"set.{min(twice)}", "It is given above too. Keep one of the two.")
        settings = self._settings(shorthands, "", names) | self._settings(shared, "set.", names)
        return replace(config, models=models, settings=settings)

    def _checked(self, values: dict[str, Any], prefix: str) -> Config:
        for key, value in values.items():
            if key in _OF_ONE_COMMAND:
                raise self._error(key, f"Give it with the command, as --{key.replace('_', '-')}.")
            if key not in _KEYS:
                fix = "A setting goes under [set], or under one model's [models.NAME]."
                raise self._error(key, unknown_name("key", key, _KEYS, fix).summary)
            if key in _LISTS and not isinstance(value, list):
                values[key] = [value]
            if value in ([], ""):
                raise self._error(prefix + key, _EMPTY_VALUE)
        try:
            config = TypeAdapter(Config).validate_python(values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise self._error(f"{prefix}{fault['loc'][0]}", f"{fault['msg']}.") from None
        with self._at(f"{prefix}predictors"):
            if any(":" in name for name in config.predictors):
                sys.path.append(str(self.path.parent))
            for name in config.predictors:
                find_predictor(name)
        with self._at("split"):
            if config.split not in (None, *SPLITS, CROSS_VALIDATION):
                raise unknown_name("split", str(config.split), (*SPLITS, CROSS_VALIDATION))
        return replace(
            config,
            gold=[self._data(source, f"{prefix}gold") for source in config.gold],
            train=[self._data(source, "train") for source in config.train],
            prompts=[self._wording(each, "prompts") for each in config.prompts],
            model=list(map(self._if_a_folder, config.model)),
            out=config.out and Path(self._from_here(str(config.out))),
        )

    def _models(self, tables: Any, shared_predictors: Sequence[str]) -> list[Model]:
        if not isinstance(tables, dict):
            raise self._error("models", 'Give each a table, [models.NAME]; or write model = ["A"].')
        return [self._model(name, table, shared_predictors) for name, table in tables.items()]

    def _model(self, name: str, table: Any, shared_predictors: Sequence[str]) -> Model:
        key = f"models.{name}"
        values = self._table(table, key, {"predictor": "predictors"})
        own = self._checked({k: values.pop(k) for k in _OF_ANY_MODEL if k in values}, f"{key}.")
        for written, value in table.items():
            if isinstance(value, dict) and written[:1].isdigit():
                raise self._error(key, f'Quote a name with a dot: [models."{name}.{written}"].')
        if misplaced := values.keys() & {*_OF_ALL_MODELS, "max_cost"}:
            raise self._error(f"{key}.{min(misplaced)}", _MOVE_UP)
        serving = own.predictors or [
            each for each in shared_predictors if "model" in find_predictor(each).settings
        ]
        if not serving:
            raise self._error(key, "No predictor here takes a model. Add one to predictors.")
        settings = self._settings(values, f"{key}.", serving)
        if "model" not in settings and any(map(_needs_a_model, map(find_predictor, serving))):
            raise self._error(key, 'It names no model. Add model = "NAME".')
        return Model(settings, name, own.predictors, own.gold, own.limit)

    def _settings(
        self, values: dict[str, Any], prefix: str, predictors: Sequence[str]
    ) -> dict[str, Any]:
        every = [each for name in predictors for each in find_predictor(name).settings.values()]
        settings: dict[str, Any] = {}
        for name, value in values.items():
            with self._at(prefix + name):
                if not (alike := [setting for setting in every if setting.name == name]):
                    known = dict.fromkeys(setting.name for setting in every)
                    raise unknown_name(f"setting of {listing(predictors)} called", name, known)
                if value == "":
                    raise InputError(_EMPTY_VALUE)
                if isinstance(value, list):
                    raise InputError("A setting takes one value. Give each its own [models.NAME].")
                text = json.dumps(value, default=str) if isinstance(value, dict) else str(value)
                parsed = [setting.parse(text) for setting in alike]
            if name == "prompts":
                settings |= settings_of_wording(self._wording(text, prefix + name))
            elif isinstance(parsed[0], Path):
                settings[name] = self._from_here(text)
            else:
                settings[name] = self._if_a_folder(text) if name == "model" else text
        return settings

    def _table(self, table: Any, key: str, synonyms: Mapping[str, str] = {}) -> dict[str, Any]:
        """Keys may be written as flags are, with hyphens."""
        if not isinstance(table, dict):
            raise self._error(key, f"It must be a table. Write [{key}] above its keys.")
        values: dict[str, Any] = {}
        for written, value in table.items():
            name = written.replace("-", "_").lower()
            if (name := synonyms.get(name, name)) in values:
                where = ".".join(filter(None, [key, written]))
                raise self._error(where, "It is given twice. Keep one of the two.")
            values[name] = value
        return values

    def _data(self, source: str, key: str) -> str:
        if is_named(source):
            return source
        if os.path.lexists(path := self._from_here(source)):
            return path
        with self._at(key):
            if not any(mark in source for mark in "./\\"):
                open_dataset(source)  # It says which names there are.
            raise InputError(f"There is no {path}. Paths start from the file's own folder.")

    def _wording(self, given: str, key: str) -> str:
        if os.path.isdir(path := self._from_here(given)):  # noqa: PTH112
            return path
        with self._at(key):
            if "/" in given or os.path.lexists(given):
                raise InputError(f"There is no {path}. Paths start from the file's own folder.")
            settings_of_wording(given)
        return given

    def _if_a_folder(self, model: str) -> str:
        path = self._from_here(model)
        return path if os.path.isdir(path) else model  # noqa: PTH112

    def _from_here(self, path: str) -> str:
        joined = os.path.normpath(self.path.parent / Path(path).expanduser())
        return f"./{joined}" if is_named(joined) else joined

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self._error(key, str(error)) from None

    def _error(self, key: str, message: str) -> InputError:
        return InputError(f"{self.path}, at {key}: {message}")


def _needs_a_model(kind: PredictorType) -> bool:
    return "model" in kind.settings and kind.settings["model"].default in (REQUIRED, "")
