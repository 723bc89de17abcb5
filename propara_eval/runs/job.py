"""One run that is to be made: its predictor, its settings and its data."""

from dataclasses import dataclass, replace
from typing import Any

from ..core.gold import CROSS_VALIDATION, Gold
from ..data.subsets import FOLDS, Fold, folds_of
from .protocol import Attempt, Context, Earlier, Predictor
from .registry import PredictorType, prepare
from .store import account_in


@dataclass(frozen=True)
class Training:
    source: str
    train: Gold
    dev: Gold | None


@dataclass(frozen=True)
class Job:
    predictor: PredictorType
    settings: dict[str, Any]
    source: str
    split: str
    gold: Gold
    training: Training | None
    limit: int | None
    folds: int = FOLDS
    repeats: Earlier | None = None
    model_name: str | None = None

    @property
    def is_cross_validated(self) -> bool:
        """A predictor that does not learn needs no folds."""
        return self.training is not None and self.split == CROSS_VALIDATION

    @property
    def tested(self) -> Gold:
        return self.gold.first(self.limit)

    @property
    def label(self) -> str:
        """What tells it from the command's other jobs, except its gold."""
        model, seed = self.model_name or self.settings.get("model"), self.settings.get("seed")
        parts = [f"{self.predictor.name} ({model})" if model else self.predictor.name]
        if wording := self.settings.get("prompts") or self.settings.get("wording"):
            parts.append(f"wording {wording}")
        if self.training and self.training.source != self.source:
            parts.append(f"trained on {self.training.source}")
        return ", ".join(parts + ([f"seed {seed}"] if seed else []))

    def tested_folds(self) -> dict[int, Fold]:
        """The folds that hold a tested document, by number. `--limit` leaves training whole."""
        tested = {document.id for document in self.tested.documents}
        folds = folds_of(self.gold, self.folds)
        limited = (fold._replace(test=fold.test.select(tested, "tested")) for fold in folds)
        return {number: fold for number, fold in enumerate(limited, 1) if fold.test.grids}

    @property
    def context(self) -> Context:
        wording = self.repeats.record.provenance.get("prompt_hash") if self.repeats else None
        return Context(self.gold.task, self.gold.families, self.repeats, prompt_hash=wording)

    def build(self) -> Predictor:
        return self.predictor.build(self.settings, self.context)

    def begin(self, attempt: Attempt, predictor: Predictor) -> Predictor:
        """The predictor, told of the attempt; or one whose `max_cost` is what is left of it."""
        if self.predictor.declared.keeps_replies:
            prepare(predictor, self.context._replace(attempt=attempt))
        elif self.cap is not None and (used := account_in(attempt.store).used):
            left = max(0.0, self.cap - used)
            return replace(self, settings=self.settings | {"max_cost": left}).build()
        return predictor

    @property
    def cap(self) -> float | None:
        return self.settings.get("max_cost")
