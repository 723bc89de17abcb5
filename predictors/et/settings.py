"""The settings of Gupta and Durrett's (2019) models. Table numbers refer to their paper."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Le

from propara_eval.core.errors import InputError

from ..finetuning.settings import Bfloat16, SupervisedSettings
from .templates import Encoder, Template


@dataclass
class EtSettings(SupervisedSettings):
    is_masked: ClassVar = False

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

    @property
    def reader(self) -> str:
        """A key of `READERS`."""
        return "cls"

    def encoder(self, tokenizer: Any) -> Encoder:
        return Encoder(tokenizer, entity=False)


@dataclass
class TemplateSettings(EtSettings):
    """For the models that have the entity in their input."""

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

    @property
    def reader(self) -> str:
        return "mentions" if self.mentions else "cls"

    def encoder(self, tokenizer: Any) -> Encoder:
        return Encoder(tokenizer, self.template, self.entity, self.context, self.mentions)
