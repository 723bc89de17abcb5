"""CGLI (Ma, Ilievski, Francis, Nyberg and Oltramari, 2022)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from ..finetuning.base import Bfloat16
from ..finetuning.supervised import Supervised

if TYPE_CHECKING:
    from .network import CgliNetwork


@dataclass
class Cgli(Supervised["CgliNetwork"]):
    """CGLI: an encoder reads the paragraph once for each step, and a CRF joins the steps."""

    tasks: ClassVar = ("location",)
    implied: ClassVar = {"bfloat16": False}

    # The defaults are those of the authors' training script.
    epochs = 20.0
    batch_size = 1
    accumulation = 2
    learning_rate = 1e-5
    warmup = 0.0
    patience = 20
    model = "deepset/roberta-large-squad2"

    bfloat16: Bfloat16 = False

    def new_network(self, task: str) -> "CgliNetwork":
        from .network import CgliNetwork

        return CgliNetwork(self, self.bfloat16)
