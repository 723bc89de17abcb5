"""Finding a model in a hub or a folder, and telling its weights apart from all others."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from propara_eval.core.download import sha256_of
from propara_eval.core.errors import InputError, quote

_MODEL_SUFFIXES = (".safetensors", ".bin", ".json", ".jinja", ".model", ".txt")
# On CUDA, Transformers would otherwise download kernels, which fails on a machine that is offline.
NO_HUB_KERNELS: dict[str, Any] = {"use_kernels": False}


def revision_of(model: str, revision: str | None, *, offline: bool = False) -> str:
    """A folder's hash, or the hub's commit. Only the model's configuration is downloaded."""
    if (folder := Path(model)).is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(
                f"{folder} has no config.json. Give --model a whole model's folder; a checkpoint "
                "goes with `run --checkpoint`, and an adapter with `run --set adapter=FOLDER`."
            )
        return hash_files(path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES)
    from huggingface_hub import errors

    try:
        config = hub_file(model, "config.json", revision, offline=offline)
    except errors.GatedRepoError:
        cause = "it is gated. Accept its terms on its hub page, and set HF_TOKEN"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {quote(revision)}. Check that setting"
    except errors.LocalEntryNotFoundError:
        cause = "it is not cached, and the hub is out of reach or refuses. Check the connection"
        cause = "it is not cached. Leave offline out" if offline else cause
    except (OSError, ValueError):
        cause = "no folder or hub model has that name. Check it; if it is private, set HF_TOKEN"
    else:
        return config.parent.name
    raise InputError(f"Cannot get the model {quote(model)}: {cause}, or give another --model.")


def hub_file(model: str, name: str, revision: str | None, *, offline: bool) -> Path:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if not offline:
        return Path(hf_hub_download(model, name, revision=revision))
    # Even with `local_files_only`, a download asks the hub about its own client.
    if not isinstance(cached := try_to_load_from_cache(model, name, revision=revision), str):
        raise errors.LocalEntryNotFoundError(name)
    return Path(cached)


def hub_commit(model: str, revision: str) -> str | None:
    """The recorded commit to load from the hub, or None if the model is a local folder."""
    return None if Path(model).is_dir() else revision


def hash_files(paths: Iterable[Path]) -> str:
    lines = sorted(f"{sha256_of(path)} {path.name}\n" for path in paths if path.is_file())
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:12]


@contextmanager
def loading(model: str, fix: str = "Check its files, or give another --model") -> Iterator[None]:
    from transformers.utils import logging

    # Weights load in a moment. The bars of downloads are the hub's, and stay.
    earlier_hook = logging.set_tqdm_hook(lambda bar, args, kw: bar(*args, **kw | {"disable": True}))
    try:
        yield
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the model {quote(model)} ({cause}). {fix}.") from None
    finally:
        logging.set_tqdm_hook(earlier_hook)
