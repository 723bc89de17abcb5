"""Encoding a paragraph for the tracker's network, and decoding its outputs into tracks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from propara_eval import Document, Gold, score
from propara_eval.tasks.location.grids import Track

from ..finetuning.checkpoint import Checkpoint
from ..finetuning.loop import Loop
from ..finetuning.passages import Passage
from ..finetuning.questions import Questioner
from ..finetuning.system import System, headline_score, location_grids, sentence_score
from .changes import likeliest_changes
from .choosing import choose_tracks
from .decoding import Beliefs, Decoder
from .network import Example, Mark, Network
from .places import Places, commonest_locations
from .settings import CHANGE_THRESHOLD, TrackerSettings
from .silver import silver_for


class TrackerSystem(System[Example]):
    def __init__(self, settings: TrackerSettings) -> None:
        questioner = Questioner(
            settings.model, settings.resolved_revision, len(Mark), settings.seed, settings.bfloat16
        )
        self.settings, self.averaging = settings, settings.averaging
        self.network = Network(questioner, settings.joint, settings.known_locations)
        self.known: Sequence[str] = ()
        super().__init__(settings, self.network, questioner.model, questioner.context)

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        if not checkpoint.outcome:
            tracks = (track for grid in location_grids(train) for track in grid.tracks)
            checkpoint.vocabulary = commonest_locations(tracks, self.settings.known_locations)
            checkpoint.families = list(train.families)
            self.known = checkpoint.vocabulary
        super().learn(train, dev, checkpoint)

    def encode_all(self, train: Gold, dev: Gold | None) -> None:
        super().encode_all(train, dev)
        if self.settings.silver_epochs:
            super().encode_all(silver_for(train), None)

    def before_training(self, train: Gold, checkpoint: Checkpoint) -> None:
        if self.settings.silver_epochs:
            Loop(
                self.network,
                self.optimizer(),
                self.examples(silver_for(train)),
                replace(self.settings, epochs=self.settings.silver_epochs),
                Checkpoint.open(checkpoint.folder / "silver", checkpoint.recipe),
            ).run()

    def restore(self, checkpoint: Checkpoint) -> None:
        self.known = checkpoint.vocabulary
        super().restore(checkpoint)

    def encode(self, document: Document) -> Example:
        questioner = self.network.questioner
        passage = Passage.read(document, questioner.tokenizer)
        questions = [questioner.question(entity, passage) for entity in document.entities]
        inputs = list(zip(questions, self._marks(passage), strict=True))
        example = Example(passage, Places.read(passage, self.known), inputs)
        self.refuse_if_long(document, len(example))
        return example

    def examples(self, train: Gold) -> list[Example]:
        return [replace(self.encode(g.document), gold=g.tracks) for g in location_grids(train)]

    def decode(self, encoded: Example) -> list[Track]:
        return self.decide(encoded.passage.document, [self.beliefs(encoded)])

    def decide(
        self, document: Document, members: Sequence[Beliefs], families: Sequence[str] = ()
    ) -> list[Track]:
        """The tracks that should score best on these metric families."""
        settings = self.settings
        if "changes" in families:
            return likeliest_changes(Beliefs.mean(members), settings.change_threshold)
        decoder = Decoder(*(getattr(settings, name) for name in Decoder._fields))
        return choose_tracks(document, members, decoder, settings.draws, settings.answer_weight)

    def dev_score(self, encoded: Mapping[str, Example], dev: Gold) -> float:
        """F1 over changes on recipes; else the mean of document F1 and the micro average."""
        beliefs = {id: self.beliefs(example) for id, example in encoded.items()}
        if "changes" in dev.families:
            tracks = {id: likeliest_changes(each, CHANGE_THRESHOLD) for id, each in beliefs.items()}
            return headline_score(score(tracks, dev))
        scores = score({id: Decoder().tracks(each) for id, each in beliefs.items()}, dev)
        return ((scores["document.f1"] or 0.0) + sentence_score(scores, "micro")) / 2

    @torch.no_grad()
    def beliefs(self, example: Example) -> Beliefs:
        ((potentials, pointers),) = self.network.read([example])
        tags = torch.stack([self.network.crf.marginals(by_step) for by_step in potentials])
        return Beliefs(
            tags.cpu().double().numpy(), pointers.cpu().double().numpy(), example.places.texts
        )

    def _marks(self, passage: Passage) -> list[list[int]]:
        """For each participant, each token's mark."""
        mentions = [passage.mentions(entity) for entity in passage.document.entities]
        named = {token for full, _ in mentions for token in full}
        rows = []
        for full, partial in mentions:
            marks = {}
            if self.settings.mentions:
                marks = dict.fromkeys(named, Mark.OTHER_PARTICIPANT)
                marks |= dict.fromkeys(partial, Mark.PARTIAL_MENTION)
                marks |= dict.fromkeys(full, Mark.MENTION)
            rows.append([int(marks.get(token, Mark.TEXT)) for token in range(len(passage.ids))])
        return rows
