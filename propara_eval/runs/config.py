"""What `run` is asked to do, from its flags or from an experiment's TOML file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le
from pydantic import StrictInt

from ..core.errors import InputError
from ..core.gold import CROSS_VALIDATION
from ..data.installed import DEFAULT_GOLD
from ..data.subsets import FOLDS
from .job import Job
from .plan import Model, plan
from .registry import find_predictor

_WORDING = {"prompts", "wording"}
# For each setting that can take several values, the field that lists them.
LISTED_IN = {"seed": "seeds", "model": "model", "prompts": "prompts", "wording": "prompts"}


@dataclass(frozen=True, kw_only=True)
class Config:
    """An empty field takes its default."""

    predictors: Sequence[str] = ()
    gold: Sequence[str] = ()
    split: str | None = None
    folds: Annotated[StrictInt, Ge(2), Le(100)] | None = None
    train: Sequence[str] = ()
    out: Path | None = None
    seeds: Sequence[Annotated[StrictInt, Ge(0)]] = ()
    limit: Annotated[StrictInt, Ge(1)] | None = None
    prompts: Sequence[str] = ()
    # Models by their names alone, and those that have settings of their own.
    model: Sequence[str] = ()
    models: Sequence[Model] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def varies_runs(self) -> bool:
        return bool(self.seeds or self.model or self.prompts)

    def overridden_by(self, flags: "Config") -> "Config":
        """A flag holds for every model. `--model` may choose among the named ones."""
        return self._for_only(flags.predictors)._with(flags)

    def _for_only(self, predictors: Sequence[str]) -> "Config":
        """Drop the settings, models and wordings that none of these predictors takes."""
        if not predictors:
            return self
        taken = {name for each in predictors for name in find_predictor(each).settings}

        def kept(settings: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in settings.items() if name in taken}

        models = [
            each._replace(settings=kept(each.settings), predictors=()) for each in self.models
        ]
        return replace(
            self,
            settings=kept(self.settings),
            prompts=self.prompts if "prompts" in taken else (),
            model=self.model if "model" in taken else (),
            models=models if "model" in taken else (),
        )

    def _with(self, flags: "Config") -> "Config":
        flagged = set(flags.settings)
        flagged |= {"seed"} if flags.seeds else set()
        flagged |= _WORDING if flags.prompts or flagged & _WORDING else set()

        def others(settings: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in settings.items() if name not in flagged}

        chooses_models = flags.model or "model" in flagged
        chosen = {name.casefold() for name in flags.model}
        models = [
            each._replace(
                settings=others(each.settings),
                gold=flags.gold or each.gold,
                limit=flags.limit or each.limit,
            )
            for each in self.models
            if not chooses_models or str(each.name).casefold() in chosen
        ]
        named = {str(each.name).casefold() for each in models}
        given: dict[str, Any] = {name: value for name, value in vars(flags).items() if value}
        if chosen and chosen == named and all(each.predictors for each in models):
            given["predictors"] = ()
        return replace(
            replace(self, **given),
            settings={**others(self.settings), **flags.settings},
            seeds=flags.seeds if "seed" in flagged else self.seeds,
            prompts=flags.prompts if "prompts" in flagged else self.prompts,
            model=[name for name in flags.model if name.casefold() not in named]
            if chooses_models
            else self.model,
            models=models,
        )

    def refuse_repeated_settings(self) -> None:
        for name, listed_in in LISTED_IN.items():
            if getattr(self, listed_in) and name in self.settings:
                flag = "prompts" if name in _WORDING else name
                raise InputError(
                    f"The {name} is given twice. Keep --{flag}, and not --set {name}=."
                )

    def jobs(self) -> list[Job]:
        self.refuse_repeated_settings()
        if self.folds and self.split != CROSS_VALIDATION:
            raise InputError("--folds is for cross-validation. Add --split cv.")
        if not (self.predictors or any(model.predictors for model in self.models)):
            raise InputError(
                "Name a predictor with --predictor; `propara-eval predictors` lists them."
            )
        return plan(
            self.predictors,
            self.gold or [DEFAULT_GOLD],
            self.split or "test",
            trains=self.train,
            models=[*map(Model.called, dict.fromkeys(self.model)), *self.models],
            seeds=self.seeds,
            prompts=self.prompts,
            settings=self.settings,
            limit=self.limit,
            folds=self.folds or FOLDS,
        )
