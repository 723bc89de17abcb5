"""Data that is drawn from a seed, so that no model can have memorised it."""

from dataclasses import asdict, dataclass, replace
from random import Random
from typing import Annotated, ClassVar

from annotated_types import Ge

from ..core.documents import Grid
from ..core.errors import InputError
from ..core.gold import Gold
from .generated_ids import GENERATED_ID

# It keeps a split's file under the limit on what is read.
_MOST_ANSWERS = 5_000_000


@dataclass(frozen=True, kw_only=True)
class Generator:
    """A subclass draws one document. Its fields are its settings, and `data generate`'s flags."""

    task: ClassVar[str]
    # Raise it whenever some settings would give other documents than before.
    version: ClassVar[int] = 1
    # It stands beside every score on this data.
    caveat: ClassVar[str | None] = None

    seed: Annotated[int, "The same seed gives the same bytes.", Ge(0)] = 0
    documents: Annotated[int, "Documents in each split.", Ge(1)] = 100

    def draw(self, id: str, random: Random) -> Grid:
        """Python promises the same draws in every version only for `random.random()`."""
        raise NotImplementedError

    def id_parts(self) -> list[str]:
        """The subclass's settings, as they stand in each id."""
        own = {k: v for k, v in asdict(self).items() if k not in ("seed", "documents")}
        return [f"{name}{value}" for name, value in own.items()]

    def generate(self, split: str) -> Gold:
        # The ids hold the settings, so that predictions for other documents are never scored.
        prefix = "-".join([f"v{self.version}", f"seed{self.seed}", *self.id_parts(), split])
        grids: list[Grid] = []
        for number in range(1, self.documents + 1):
            # Each has its own draws, so that asking for more documents only adds to these.
            grids.append(self.draw(f"{prefix}-{number}", Random(f"{self.seed} {split} {number}")))
            _refuse_if_large(self.documents * grids[0].document.cells)
        drawn_with = {"by": self.identity(), "settings": asdict(self)}
        return self.marked(Gold(self.task, split, self.task, tuple(grids), drawn_with=drawn_with))

    @classmethod
    def identity(cls) -> str:
        """Records store it, so a subclass must keep its name."""
        return f"{cls.task} {cls.__name__} v{cls.version}"

    @classmethod
    def marked(cls, gold: Gold) -> Gold:
        """Every copy of generated data has its settings in its signature, and says what it is."""
        found = (GENERATED_ID.fullmatch(document.id) for document in gold.documents)
        settings = "+".join(sorted({match[1] for match in found if match}))
        if not settings:
            return gold
        return replace(gold, caveat=cls.caveat, selection=(f"labels:generated-{settings}",))


def _refuse_if_large(answers: int) -> None:
    if answers > _MOST_ANSWERS:
        raise InputError(
            f"A split would hold {answers:,} answers, and the limit is {_MOST_ANSWERS:,}. "
            "Ask for fewer or shorter documents."
        )
