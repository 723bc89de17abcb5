"""MeeT (Singh, Bai and Wang, 2023)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from ..finetuning.supervised import Supervised

if TYPE_CHECKING:
    from .network import MeetNetwork


@dataclass
class Meet(Supervised["MeetNetwork"]):
    """MeeT: T5 answers a state and a location question, and Viterbi decoding joins the steps."""

    tasks: ClassVar = ("location",)

    # The defaults are those of the authors' training commands.
    epochs = 5.0
    batch_size = 16
    learning_rate = 1e-4
    warmup = 0.0
    model = "google-t5/t5-large"

    all_places: Annotated[bool, "If not, train only on first and new locations; faster."] = True

    def new_network(self, task: str) -> "MeetNetwork":
        from .network import MeetNetwork

        return MeetNetwork(self, self.all_places)
