"""The one definition of "the same system". Runs of one system differ only by seed and data."""

import ast
import hashlib
import json
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from .record import RunRecord, digest

# `reader_hash` is ignored because it hashes source code, so even an edited comment changes it.
_IGNORED_PROVENANCE = ("note", "reader_hash", "seed")
# The usage keys that tell systems apart, such as which model the server really used.
DECISIVE_USAGE = ("answered_by", "rejected_parameters", "reader_version")
# Settings that cannot change a prediction. Used only for records that have no `system_id`.
_FALLBACK_OPERATIONAL = (
    "base_url", "served_as", "cache", "offline", "prices", "max_cost", "batch", "wait",
    "concurrency", "retries", "timeout", "tensor_parallel", "checkpoint", "save_seconds",
    "gradient_checkpointing", "max_length", "check_memory", "decode_batch_size",
    "api_key_env", "allow_slow",
)  # fmt: skip


def system_id(record: RunRecord, operational: Collection[str] = ()) -> str:
    # Empty and false settings are left out, so that adding an optional setting changes no id.
    settings = {k: v for k, v in record.settings.items() if v and k not in (*operational, "seed")}
    provenance = {k: v for k, v in record.provenance.items() if k not in _IGNORED_PROVENANCE}
    served = [record.usage.get(key) for key in DECISIVE_USAGE]
    parts = [record.name, record.origin, record.predictor_version, settings, provenance, served]
    return digest(json.dumps(parts, sort_keys=True).encode())[:12]


def stored_system_id(record: RunRecord) -> str:
    # `batch_size` changes what training gives, but not what a prompted model replies.
    is_prompted = "concurrency" in record.settings
    also_operational = ("batch_size",) if is_prompted else ()
    return record.system_id or system_id(record, (*_FALLBACK_OPERATIONAL, *also_operational))


def identity_of(record: RunRecord, first: Collection[str]) -> dict[str, str]:
    """The parts of its id, each in words for a reader. The settings in `first` come first."""
    settings = {
        k: v for k, v in record.settings.items() if k not in (*_FALLBACK_OPERATIONAL, "seed")
    }
    parts = {
        "model": record.provenance.get("model"),
        **{key: settings.get(key) for key in sorted(first)},
        **{k: v for k, v in record.provenance.items() if k not in _IGNORED_PROVENANCE},
        **{key: record.usage.get(key) for key in DECISIVE_USAGE},
        "version": record.predictor_version,
        "origin": record.origin,
        **settings,
        "name": record.name,
        "id": record.system_id,
    }
    return {key: f"{key}={value}" for key, value in parts.items() if value is not None}


_BUILT_IN = "propara_eval.predictors"


def code_hash(factory: type) -> str:
    """Hash the class's module, and the modules that it imports from the same package or folder."""
    file = getattr(sys.modules.get(factory.__module__), "__file__", None)
    sources: dict[Path, bytes] = {}
    if file and file.endswith(".py"):
        path = Path(file).resolve()
        depth = factory.__module__.count(".")
        root = path.parents[depth + 1 if path.name == "__init__.py" else depth]
        # In site-packages, the other packages under `root` are libraries, which are not hashed.
        is_installed = root.name.endswith("-packages") or factory.__module__.startswith(_BUILT_IN)
        only_package = factory.__module__.partition(".")[0] if is_installed else None
        waiting = [path]
        while waiting:
            path = waiting.pop()
            if path not in sources and path.is_file():
                sources[path] = path.read_bytes().replace(b"\r\n", b"\n")
                waiting += _imported(path, ast.parse(sources[path]), root, only_package)
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:12]


def _imported(path: Path, tree: ast.Module, root: Path, only_package: str | None) -> Iterator[Path]:
    """Yield every file that the module's imports could refer to, whether or not it exists."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
        for name in (module, *(f"{module}.{alias.name}" for alias in node.names)):
            parts = [part for part in name.split(".") if part]
            if not parts:
                continue
            is_authors_package = only_package in (None, parts[0]) and parts[0] != "propara_eval"
            if level or is_authors_package:  # A relative import has a level above 0.
                base = path.parents[min(level, len(path.parents)) - 1] if level else root
                yield base.joinpath(*parts, "__init__.py")
                yield base.joinpath(*parts).with_suffix(".py")
