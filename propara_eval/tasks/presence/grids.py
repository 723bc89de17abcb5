"""A recipe with the steps that use each ingredient."""

from dataclasses import dataclass

from propara_eval.core.documents import Document

# For each step, whether it uses the ingredient.
Presence = tuple[bool, ...]


@dataclass(frozen=True, slots=True)
class PresenceGrid:
    """A recipe with one track per ingredient. `combined` marks the uses that are in a mixture.

    >>> recipe = Document("toast", ("Toast the bread.", "Butter it."), ("bread", "butter"))
    >>> PresenceGrid(recipe, ((True, True), (False, True))).tracks[1]
    (False, True)
    """

    document: Document
    tracks: tuple[Presence, ...]
    combined: tuple[Presence, ...] | None = None

    def labels_as_text(self) -> str:
        document = self.document
        # The sentences count too, since the hypernym probe reads them.
        labels = (document.sentences, document.entities, self.tracks, self.combined)
        return f"{document.id}\n{labels!r}"
