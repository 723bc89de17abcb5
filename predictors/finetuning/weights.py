"""The tensors of a checkpoint. Only trained weights are stored: the rest are the base model's."""

import pickle
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from propara_eval.core.errors import InputError

from .checkpoint import RECORD, RESUME, WEIGHTS, Progress


def save_weights(model: nn.Module, folder: Path) -> None:
    with _replacing(folder / WEIGHTS) as temporary:
        save_file(_trained(model), temporary)
        shutil.copymode(folder / RECORD, temporary)  # safetensors lets only its owner read it


def load_weights(model: nn.Module, folder: Path) -> None:
    with _reading(folder / WEIGHTS, "Restore it, or delete the folder and train again"):
        _assign(model, load_file(folder / WEIGHTS))


def save_resume(model: nn.Module, optimizer: Optimizer, progress: Progress, folder: Path) -> None:
    """Save weights and optimiser in one file, so that a kill cannot leave them out of step."""
    with _replacing(folder / RESUME) as temporary:
        torch.save([_trained(model), optimizer.state_dict(), progress.to_dict()], temporary)


def load_resume(model: nn.Module, optimizer: Optimizer, folder: Path) -> Progress:
    if not (folder / RESUME).exists():
        return Progress()
    with _reading(folder / RESUME, "Delete it to train from the start"):
        weights, moments, progress = torch.load(folder / RESUME, "cpu", weights_only=True)
        _assign(model, weights)
        optimizer.load_state_dict(moments)
        return Progress.from_dict(progress)


def _trained(model: nn.Module) -> dict[str, Tensor]:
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
