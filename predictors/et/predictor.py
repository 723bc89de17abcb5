"""Gupta and Durrett's (2019) models, as predictors for both tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from annotated_types import Ge, Le

from propara_eval.core.documents import Grid
from propara_eval.runs.record import digest

from ..finetuning.supervised import Supervised
from .settings import EtSettings, TemplateSettings

if TYPE_CHECKING:
    from .system import EtSystem


@dataclass
class EtModel(EtSettings, Supervised):
    tasks: ClassVar = ("location", "presence")
    decoding: ClassVar = ("event_bonus",)
    implied: ClassVar = {"bfloat16": False}

    def provenance(self) -> Mapping[str, Any]:
        text = {"lm_text_hash": digest(self.lm_text.read_bytes())[:12]} if self.lm_text else {}
        return {**super().provenance(), **text}

    def build(self, task: str) -> "EtSystem":
        from .system import EtSystem

        return EtSystem(self, task)

    def attribute(self, grid: Grid, entity: int, step: int) -> list[tuple[str, float]]:
        from .attribution import attribute
        from .system import EtSystem

        assert isinstance(self.system, EtSystem)
        return attribute(self.system, grid, entity, step)


@dataclass
class EtGpt(TemplateSettings, EtModel):
    """ET_GPT: a causal language model, fine-tuned with the entity in its input."""


@dataclass
class EtBert(EtGpt):
    """ET_BERT: a masked language model, fine-tuned with the entity in its input."""

    is_masked: ClassVar = True

    model: Annotated[str, "A masked model: a Hugging Face name, or a folder."] = "bert-base-uncased"
    lm_weight: Annotated[
        float, "The weight of the masked-word loss, which takes a second pass.", Ge(0), Le(100)
    ] = 0.0


@dataclass
class GptIndep(EtModel):
    """GPT_indep: reads the text once, then sets the entity's embedding beside each step."""

    @property
    def reader(self) -> str:
        return "independent"


@dataclass
class GptAttn(EtModel):
    """GPT_attn: reads the text once, then attends to it from the entity's embedding."""

    @property
    def reader(self) -> str:
        return "attention"
