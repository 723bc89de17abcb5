"""Resuming, stopping early, and sharing the work."""

import os
import socket
import subprocess
import sys
from itertools import count
from unittest.mock import Mock

import pytest
import torch
from propara_eval.predictors.et import EtGpt
from propara_eval.predictors.et.network import EtNetwork
from propara_eval.predictors.finetuning.base import Schedule
from propara_eval.predictors.finetuning.checkpoint import RESUME, WEIGHTS, Checkpoint
from propara_eval.predictors.finetuning.loop import Loop, plan_batches
from safetensors.torch import load_file
from support import tiny
from support.tiny import few

from propara_eval import InputError

pytestmark = pytest.mark.slow

models, corpora = tiny.models, tiny.corpora


class Line(torch.nn.Module):
    """Learns the mean length of its examples."""

    def __init__(self):
        super().__init__()
        self.guess = torch.nn.Parameter(torch.zeros(()))

    def forward(self, examples):
        return (self.guess - torch.tensor([float(len(e)) for e in examples])).square().mean()


def fit_line(folder, dev_score=None, model=None, averaging=0, **settings):
    model, checkpoint = model or Line(), Checkpoint.open(folder, {})
    schedule = Schedule(**{"learning_rate": 0.1, "gradient_norm": 100} | settings)
    optimizer = torch.optim.SGD(model.parameters(), schedule.learning_rate)
    examples = ["x" * size for size in range(1, 8)]
    Loop(model, optimizer, examples, schedule, checkpoint, dev_score, averaging).run()
    return model.guess.item(), checkpoint.outcome


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    model, scores, guesses = Line(), iter([1.0, 3.0, 3.0, 2.0, 9.0]), []

    def dev_score():
        guesses.append(model.guess.item())
        return next(scores)

    guess, outcome = fit_line(tmp_path, dev_score, model, epochs=5, patience=2)
    assert (outcome.update, outcome.best.update) == (4, 2)
    assert guess == guesses[1] != guesses[-1]


def test_the_last_moving_average_is_kept_whatever_dev_says(tmp_path):
    # The guess goes from 0 to 4 in the first update, and stays. Each update halves the gap to it.
    settings = {"epochs": 4, "learning_rate": 0.5, "warmup": 0}
    guess, outcome = fit_line(tmp_path, count(9, -1).__next__, averaging=0.5, **settings)
    assert (guess, outcome.best.update) == (pytest.approx(4 - 4 / 2**4), 4)


def test_accumulated_passes_equal_one_large_batch(tmp_path):
    large, _ = fit_line(tmp_path / "a", batch_size=4)
    assert fit_line(tmp_path / "b", batch_size=2, accumulation=2)[0] == pytest.approx(large)


class Cramped(Line):
    """It runs out of memory in the backward pass, once a pass holds an example too many."""

    def __init__(self, room):
        super().__init__()
        self.room = room

    def forward(self, examples):
        loss = super().forward(examples)
        if sum(map(len, examples)) > self.room:
            loss.register_hook(Mock(side_effect=torch.OutOfMemoryError(), __name__="hook"))
        return loss


def test_a_pass_that_runs_out_of_memory_is_split(tmp_path):
    roomy, _ = fit_line(tmp_path / "a", batch_size=4, accumulation=2)
    split, _ = fit_line(tmp_path / "b", model=Cramped(12), batch_size=4, accumulation=2)
    assert split == pytest.approx(roomy)
    with pytest.raises(InputError, match="runs out of memory"):
        fit_line(tmp_path / "c", model=Cramped(6))


def test_the_rate_rises_then_falls():
    rates = [Schedule(warmup=0.2).rate_at(update, 10) for update in range(10)]
    assert rates == [Schedule(warmup=2).rate_at(update, 10) for update in range(10)]
    assert rates == pytest.approx([1 / 3, 2 / 3, *(left / 8 for left in range(8, 0, -1))])


def test_a_diverging_loss_is_named(tmp_path):
    with pytest.raises(InputError, match="Lower learning_rate"):
        fit_line(tmp_path, learning_rate=1e30)


def test_an_interrupted_and_resumed_run_equals_an_unbroken_one(models, tmp_path, monkeypatch):
    gold, forward, calls = few("location"), EtNetwork.forward, count(1)

    def train(folder, seed=0):
        predictor = EtGpt(
            model=models["gpt2"], seed=seed, batch_size=2, lm_share=0.5, save_seconds=0
        )
        predictor.train(gold, gold, tmp_path / folder)
        return (tmp_path / folder / WEIGHTS).read_bytes(), predictor.trained.outcome.checks

    def dies_once(self, examples):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return forward(self, examples)

    unbroken = train("unbroken")
    assert train("other", seed=1)[0] != unbroken[0]
    monkeypatch.setattr(EtNetwork, "forward", dies_once)
    with pytest.raises(KeyboardInterrupt):
        train("broken")
    assert train("broken") == unbroken
    assert next(calls) == unbroken[1][-1].update + 2  # Only the lost update was repeated.
    assert not (tmp_path / "broken" / RESUME).exists()


def test_a_resumed_run_knows_the_check_of_its_best_weights(models, tmp_path, monkeypatch):
    def dies_after_a_check(loop, batch, number):
        if (tmp_path / WEIGHTS).exists():
            raise KeyboardInterrupt
        return 1.0

    monkeypatch.setattr(Loop, "_update", dies_after_a_check)
    with pytest.raises(KeyboardInterrupt):
        EtGpt(model=models["gpt2"]).train(few("location"), None, tmp_path)
    *_, progress = torch.load(tmp_path / RESUME)
    assert len(progress["checks"]) == 1


def test_two_processes_train_the_model_that_one_does(cli, models, corpora, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("Rain falls.\n" * 3)
    # The last batches are uneven, and leave a process without an example.
    train = ["train", "--predictor", "et-gpt", "--train", corpora["location"]]
    train += ["--model", models["gpt2"], "--set", "dropout=false", "lm_weight=0", "epochs=1"]
    train += ["batch_size=2", "learning_rate=0.001", f"lm_text={text}"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    done = subprocess.run(
        [*launch, "-m", "propara_eval", *train, "--out", tmp_path / "two"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.split() == [str(tmp_path / "two")], done.stderr
    assert done.stderr.count("Update ") == 2  # One process reports, once for each stage.
    assert cli(*train, "--out", tmp_path / "one").code == 0
    one, two = (load_file(tmp_path / folder / WEIGHTS) for folder in ("one", "two"))
    torch.testing.assert_close(one, two, atol=1e-4, rtol=0)


def test_batches_cover_each_epoch_and_waste_little_on_padding():
    lengths = [20 + 37 * index % 200 for index in range(400)]
    batches = plan_batches(lengths, 8, 2.5, seed=0)
    assert len(batches) == 125
    for epoch in (batches[:50], batches[50:100]):
        assert sorted(index for batch in epoch for index in batch) == list(range(400))
        assert sum(8 * max(lengths[i] for i in batch) for batch in epoch) < 1.1 * sum(lengths)
    assert batches[:50] != batches[50:100]
    assert batches == plan_batches(lengths, 8, 2.5, seed=0) != plan_batches(lengths, 8, 2.5, seed=1)
