"""The one training loop, on Accelerate: the same code runs on a CPU, a GPU or many machines."""

import math
import pickle
import random
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list
from accelerate.utils.memory import clear_device_cache
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from propara_eval.core.console import notify, progress_bar
from propara_eval.core.errors import InputError

from .base import Schedule
from .checkpoint import RECORD, RESUME, WEIGHTS, Check, Checkpoint, Progress
from .pretrained import chosen_device, is_out_of_memory, name_of

T = TypeVar("T")

# Sorting all examples at once would give every epoch the same batches.
_BATCHES_PER_POOL = 16


def new_accelerator() -> Accelerator:
    # A batch may leave some heads without a gradient.
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    # Launched processes without a GPU cooperate only if told that they are on a CPU.
    return Accelerator(cpu=chosen_device().type == "cpu", kwargs_handlers=[unused])


def claim(checkpoint: Checkpoint) -> None:
    """Save the checkpoint's record, which claims its folder for this unfinished training."""
    accelerator = new_accelerator()
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        checkpoint.save()


@dataclass
class Loop:
    """Trains a model whose `forward` takes a list of examples and returns their mean loss.

    An example is anything whose `len` is its number of tokens. Batches, learning rates and random
    draws depend only on the seed and the update's number, so resuming changes no result.
    """

    model: nn.Module
    optimizer: Optimizer
    examples: Sequence[Sized]
    schedule: Schedule
    checkpoint: Checkpoint
    # Higher is better. Without it, the last weights are kept.
    dev_score: Callable[[], float] | None = None
    # If above 0, a moving average of the weights is kept, over about this share of the updates.
    # The last average is the result, so dev is not scored.
    averaging: float = 0.0

    def run(self) -> None:
        """Train or resume unless the checkpoint is finished, then load the best weights."""
        self.accelerator = new_accelerator()
        if self.checkpoint.outcome is None:
            claim(self.checkpoint)
            self.checkpoint.outcome = self._train()
            if self.accelerator.is_main_process:
                self.checkpoint.seal()
                (self.checkpoint.folder / RESUME).unlink(missing_ok=True)
            self.accelerator.wait_for_everyone()
        load_weights(self.model, self.checkpoint.folder)
        self.model.eval()

    def _train(self) -> Progress:
        schedule, is_main = self.schedule, self.accelerator.is_main_process
        size = schedule.batch_size * schedule.accumulation
        batches = plan_batches(list(map(len, self.examples)), size, schedule.epochs, schedule.seed)
        updates_per_epoch = math.ceil(len(self.examples) / size)
        check_every = math.ceil(updates_per_epoch / schedule.checks_per_epoch)
        peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.kept = deepcopy(self.model) if self.averaging else self.model
        resumable = nn.ModuleList([self.model, self.kept]) if self.averaging else self.model
        self.wrapped, self.optimizer = self.accelerator.prepare(self.model, self.optimizer)
        progress = _load_resume(resumable, self.optimizer, self.checkpoint.folder)
        if is_main:
            notify(f"Training on {name_of(self.accelerator.device)}.")
        if progress.update and is_main:
            notify(f"Resuming after update {progress.update} of {len(batches)}.")
        saved = time.monotonic()
        with progress_bar() as bar:
            task = bar.add_task(
                "Training", total=len(batches), completed=progress.update, visible=is_main
            )
            while progress.update < len(batches) and not self._has_stalled(progress):
                started = time.monotonic()
                for group, peak in zip(self.optimizer.param_groups, peak_rates, strict=True):
                    group["lr"] = peak * schedule.rate_at(progress.update, len(batches))
                progress.losses.append(self._update(batches[progress.update], progress.update))
                if self.averaging:
                    self._average(window=max(self.averaging * len(batches), 1))
                progress.update += 1
                if progress.update % check_every == 0 or progress.update == len(batches):
                    self._check(progress, len(batches))
                progress.seconds += time.monotonic() - started
                # Save at once after new best weights, so that a resumed run knows their score.
                is_best = bool(progress.checks) and progress.best.update == progress.update
                if is_main and (is_best or time.monotonic() - saved >= schedule.save_seconds):
                    _save_resume(resumable, self.optimizer, progress, self.checkpoint.folder)
                    saved = time.monotonic()
                bar.advance(task)
        return progress

    def _update(self, batch: list[int], update: int) -> float:
        """Do one update and return its loss. Passes that run out of memory are halved."""
        accelerator, size = self.accelerator, self.schedule.batch_size
        while (total := self._gradients(batch, update, size)) is None:
            # The error held the pass's tensors, so only now can they be freed.
            self.optimizer.zero_grad()
            clear_device_cache(garbage_collection=True)
            # One process cannot start again alone, while the others wait for its gradients.
            if min(size, len(batch)) == 1 or accelerator.num_processes > 1:
                raise InputError(
                    f"Update {update + 1} runs out of memory. Use a larger device or a smaller "
                    "--model; or train again with a lower batch_size and a higher accumulation."
                )
            size = min(size, len(batch)) // 2
        mean = float(accelerator.reduce(total, "mean"))
        if not math.isfinite(mean):
            raise InputError(f"The loss is {mean} at update {update + 1}. Lower learning_rate.")
        accelerator.clip_grad_norm_(self.model.parameters(), self.schedule.gradient_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return mean

    def _gradients(self, batch: list[int], update: int, size: int) -> Tensor | None:
        """Add them up in passes of `size` examples, and return the loss; or None if memory ran out.

        The number of processes does not change the batch.
        """
        accelerator = self.accelerator
        rank, processes = accelerator.process_index, accelerator.num_processes
        torch.manual_seed(random.Random(f"{self.schedule.seed} {update} {rank}").getrandbits(63))
        self.wrapped.train()
        total = torch.zeros((), device=accelerator.device)
        try:
            for part in chunks(batch, size):
                local_part = part[rank::processes]
                # A process with no example must still join the exchange of gradients.
                loss = self.wrapped([self.examples[index] for index in local_part or part[:1]])
                loss = loss * (len(local_part) * processes / len(batch))
                accelerator.backward(loss)
                total += loss.detach()
        except RuntimeError as error:
            if is_out_of_memory(error):
                return None
            raise
        return total

    @torch.no_grad()
    def _average(self, window: float) -> None:
        for mean, latest in zip(self.kept.parameters(), self.model.parameters(), strict=True):
            if latest.requires_grad:
                mean.lerp_(latest, 1 / window)

    def _check(self, progress: Progress, updates: int) -> None:
        is_main = self.accelerator.is_main_process
        self.model.eval()
        dev_score = self.dev_score if is_main and not self.averaging else None
        (score,) = broadcast_object_list([dev_score() if dev_score else None])
        check = Check(progress.update, fmean(progress.losses), score)
        progress.checks.append(check)
        progress.losses.clear()
        if is_main:
            if progress.best is check:
                _save_weights(self.kept, self.checkpoint.folder)
            scored = "" if score is None else f", dev {score:.2f}"
            notify(f"Update {check.update} of {updates}: loss {check.loss:.3f}{scored}")

    def _has_stalled(self, progress: Progress) -> bool:
        patience = self.schedule.patience
        return bool(progress.checks) and progress.best not in progress.checks[-patience:]


def plan_batches(lengths: Sequence[int], size: int, epochs: float, seed: int) -> list[list[int]]:
    """The batches for the whole of training, each as a list of indexes of examples.

    A batch's examples are of similar length, so that little is spent on padding.
    """
    shuffler = random.Random(seed)
    batches: list[list[int]] = []
    for _ in range(math.ceil(epochs)):
        order = shuffler.sample(range(len(lengths)), len(lengths))
        epoch = []
        for pool in chunks(order, size * _BATCHES_PER_POOL):
            epoch += chunks(sorted(pool, key=lengths.__getitem__), size)
        batches += shuffler.sample(epoch, len(epoch))
    return batches[: math.ceil(epochs * math.ceil(len(lengths) / size))]


def chunks(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _save_weights(model: nn.Module, folder: Path) -> None:
    with _replacing(folder / WEIGHTS) as temporary:
        save_file(_trained(model), temporary)
        shutil.copymode(folder / RECORD, temporary)  # safetensors lets only its owner read it


def load_weights(model: nn.Module, folder: Path) -> None:
    with _reading(folder / WEIGHTS, "Restore it, or delete the folder and train again"):
        _assign(model, load_file(folder / WEIGHTS))


def _save_resume(model: nn.Module, optimizer: Optimizer, progress: Progress, folder: Path) -> None:
    """Save weights and optimiser in one file, so that a kill cannot leave them out of step."""
    plain = TypeAdapter(Progress).dump_python(progress, mode="json")
    with _replacing(folder / RESUME) as temporary:
        torch.save([_trained(model), optimizer.state_dict(), plain], temporary)


def _load_resume(model: nn.Module, optimizer: Optimizer, folder: Path) -> Progress:
    if not (folder / RESUME).exists():
        return Progress(update=0, seconds=0.0, losses=[], checks=[])
    with _reading(folder / RESUME, "Delete it to train from the start"):
        weights, moments, progress = torch.load(folder / RESUME, "cpu", weights_only=True)
        _assign(model, weights)
        optimizer.load_state_dict(moments)
        return TypeAdapter(Progress).validate_python(progress)


def _trained(model: nn.Module) -> dict[str, Tensor]:
    """Only these weights are stored. The rest are the base model's."""
    return {
        name: p.detach().contiguous() for name, p in model.named_parameters() if p.requires_grad
    }


def _assign(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    if weights.keys() != _trained(model).keys():
        raise ValueError("the names of the weights differ")
    model.load_state_dict(weights, strict=False)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Like `write_atomically`, without a copy of gigabytes in memory."""
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    except (OSError, RuntimeError, SafetensorError):
        raise InputError(f"Cannot write {path}. Free some space there, then resume.") from None
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _reading(path: Path, fix: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, ValueError, SafetensorError, pickle.UnpicklingError):
        raise InputError(f"{path} is missing, damaged or another model's. {fix}.") from None
