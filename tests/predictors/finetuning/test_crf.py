import math
from itertools import pairwise, product

import pytest
import torch
from propara_eval.predictors.finetuning.heads import Crf, gold_path
from propara_eval.predictors.lifecycle import FIRST, NEXT

from propara_eval import load_gold, track_from_states
from propara_eval.tasks.location.tags import Tag, tags_of

pytestmark = pytest.mark.slow


def is_valid(path):
    return path[0] in FIRST and all(after in NEXT[before] for before, after in pairwise(path))


@pytest.mark.parametrize(("steps", "seed"), list(product(range(1, 6), range(3))))
def test_the_partition_function_and_best_path_agree_with_brute_force(steps, seed):
    torch.manual_seed(seed)
    crf, potentials = Crf().requires_grad_(False), 3 * torch.randn(steps, len(Tag))
    moves, emitted = crf.transitions.normal_().tolist(), potentials.tolist()
    totals = {
        path: moves[-1][path[0]]
        + sum(moves[before][after] for before, after in pairwise(path))
        + sum(row[tag] for row, tag in zip(emitted, path, strict=True))
        for path in filter(is_valid, product(Tag, repeat=steps))
    }
    best = max(totals, key=totals.get)
    partition = torch.tensor(list(totals.values())).logsumexp(0).item()
    assert crf.log_partition(potentials).item() == pytest.approx(partition, abs=1e-4)
    assert tuple(crf.best_path(potentials)) == best
    assert crf.loss(potentials, best).item() == pytest.approx(partition - totals[best], abs=1e-4)
    marginals = torch.zeros(steps, len(Tag))
    for path, total in totals.items():
        marginals[range(steps), list(map(int, path))] += math.exp(total - partition)
    assert torch.allclose(crf.marginals(potentials), marginals, atol=1e-4)


def test_transitions_are_counted_with_one_added():
    crf = Crf()
    crf.count([track_from_states(["-", "sea", "sky"])] * 3)
    after_creation = crf.transitions[Tag.CREATE, list(NEXT[Tag.CREATE])].exp()
    assert after_creation.tolist() == pytest.approx([1 / 6, 4 / 6, 1 / 6])


def test_a_participant_that_is_created_again_trains_on_the_nearest_valid_path():
    track = track_from_states(["-", "sea", "sea", "-", "-", "-", "sky"])
    assert gold_path(track) == [Tag.CREATE, Tag.EXIST, Tag.DESTROY, *[Tag.WAS_DESTROYED] * 3]


def test_only_the_invalid_paths_of_propara_train_are_changed(real_data):
    tracks = [track for grid in load_gold("propara", "train").grids for track in grid.tracks]
    assert all(is_valid(gold_path(track)) for track in tracks)
    changed = [track for track in tracks if gold_path(track) != tags_of(track)]
    assert len(changed) == 15
    assert not any(is_valid(tags_of(track)) for track in changed)
