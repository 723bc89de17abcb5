"""ET_GPT and its family (Gupta and Durrett, 2019). Table numbers refer to their paper."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Le

from propara_eval import InputError
from propara_eval.core.documents import Grid
from propara_eval.runs.record import digest

from ..finetuning.base import Bfloat16
from ..finetuning.checkpoint import Checkpoint
from ..finetuning.supervised import Supervised
from .templates import Encoder, Example, Template

if TYPE_CHECKING:
    from .network import EtNetwork


@dataclass
class EtModel(Supervised["EtNetwork"]):
    tasks: ClassVar = ("location", "presence")
    decoding: ClassVar = ("event_bonus",)
    implied: ClassVar = {"bfloat16": False}
    is_masked: ClassVar = False
    # A key of `READERS`.
    reader: ClassVar[str] = "cls"

    model: Annotated[str, "A causal model: a Hugging Face name, or a folder."] = "openai-gpt"
    pretrained: Annotated[bool, "If not, only the model's shape and tokenizer are used."] = True
    lm_weight: Annotated[
        float, "Lambda, the weight of the language-model loss.", Ge(0), Le(100)
    ] = 0.5
    lm_share: Annotated[float, "The share of tokens in the language-model loss.", Gt(0), Le(1)] = (
        1.0
    )
    lm_text: Annotated[Path | None, "Unlabelled text to learn first, a document a line."] = None
    lm_epochs: Annotated[float, "Passes over lm_text.", Gt(0)] = 1.0
    locations: Annotated[bool, "Predict locations with a span head; the paper does not."] = True
    event_bonus: Annotated[float, "Added to the score of an event, or of presence."] = 0.0
    bfloat16: Bfloat16 = False

    def __post_init__(self) -> None:
        if self.freeze_embeddings and not self.pretrained:
            raise InputError("Random embeddings must be trained. Leave out freeze_embeddings.")

    def encoder(self, tokenizer: Any) -> Encoder:
        return Encoder(tokenizer, entity=False)

    def provenance(self) -> Mapping[str, Any]:
        text = {"lm_text_hash": digest(self.lm_text.read_bytes())[:12]} if self.lm_text else {}
        return {**super().provenance(), **text}

    def new_network(self, task: str) -> "EtNetwork":
        from .layers import Backbone
        from .network import EtNetwork

        backbone = Backbone(self, self.is_masked, self.pretrained, self.lm_share, self.bfloat16)
        encoder = self.encoder(backbone.tokenizer)
        reader = "mentions" if encoder.mentions else self.reader
        return EtNetwork(self, backbone, encoder, reader, task, self.locations, self.lm_weight)

    def adapt(self, checkpoint: Checkpoint) -> None:
        if self.lm_text:
            from .network import LanguageModel, read_unlabelled

            network = self.network
            inputs = read_unlabelled(self.lm_text, network.encoder, network.context)
            model = LanguageModel(network.backbone)
            self.run_stage(model, inputs, self.lm_epochs, checkpoint.stage("lm"))

    def decode(self, encoded: list[Example]) -> list[Any]:
        return self.network.decode(encoded, self.event_bonus)

    def attribute(self, grid: Grid, entity: int, step: int) -> list[tuple[str, float]]:
        return self.network.attribute(grid, entity, step)


@dataclass
class EtGpt(EtModel):
    """ET_GPT: a causal language model, fine-tuned with the entity in its input."""

    template: Annotated[
        Template, "An input per document or per sentence, with the entity first or last."
    ] = "document-first"
    entity: Annotated[bool, "If not, the input leaves the entity out (Table 4)."] = True
    context: Annotated[bool, "If not, a sentence-level input has no earlier steps (Table 4)."] = (
        True
    )
    mentions: Annotated[bool, "Mark and read the entity's mentions; the paper does not."] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.context and self.template.startswith("document"):
            raise InputError("context=false needs an input per step. Add template=sentence-first.")
        if self.mentions and not self.entity:
            raise InputError("Mentions give the entity away. With entity=false, leave them out.")

    def encoder(self, tokenizer: Any) -> Encoder:
        return Encoder(tokenizer, self.template, self.entity, self.context, self.mentions)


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

    reader: ClassVar = "independent"


@dataclass
class GptAttn(EtModel):
    """GPT_attn: reads the text once, then attends to it from the entity's embedding."""

    reader: ClassVar = "attention"
