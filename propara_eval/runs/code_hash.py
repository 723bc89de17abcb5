"""A hash of the code that a predictor's output depends on."""

import ast
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .record import digest

_OURS = "propara_eval"


def code_hash(factory: type, task_module: str | None = None) -> str:
    """Hash the class's module, and all that it imports from its own package or folder, or ours.

    With a task's module, hash that too, and the rest of its package, which it may load late.
    """
    sources = _sources_from(factory.__module__, with_siblings=False)
    if task_module:
        sources |= _sources_from(task_module, with_siblings=True)
    return digest(b"".join(sorted(sources.values())))[:12]


def _sources_from(module: str, *, with_siblings: bool) -> dict[Path, bytes]:
    file = getattr(sys.modules.get(module), "__file__", None)
    if not (file and file.endswith(".py")):
        return {}
    path = Path(file).resolve()
    depth = module.count(".") + (path.name == "__init__.py")
    root = path.parents[depth]
    package = module.partition(".")[0]
    sources: dict[Path, bytes] = {}
    seen: set[Path] = set()
    waiting = set(path.parent.glob("*.py")) if with_siblings and depth else {path}
    while waiting:
        seen.add(path := waiting.pop())
        if path.is_file():
            sources[path] = path.read_bytes().replace(b"\r\n", b"\n")
            waiting |= _imported_files(path, sources[path], root, package) - seen
    return sources


@cache  # A sweep hashes the same code for each of its runs.
def _imported_files(path: Path, source: bytes, root: Path, package: str) -> set[Path]:
    # In site-packages, the other packages under `root` are libraries, which are not hashed.
    is_installed = root.name.endswith("-packages") or package == _OURS
    files = []
    for level, parts in _imports(source):
        if level:
            files += _files(path.parents[min(level, len(path.parents)) - 1], parts)
        elif parts[0] == _OURS:
            files += _our_files(parts[1:])
        elif parts[0] == package or not is_installed:
            files += _files(root, parts)
    return set(files)


@cache
def _imports(source: bytes) -> list[tuple[int, list[str]]]:
    """Each module that the source may import: its level, above 0 if relative, and its name."""
    found = []
    for node in _statements(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for name in (module, *(f"{module}.{alias.name}" for alias in node.names)):
                found.append((level, [part for part in name.split(".") if part]))
    return [(level, parts) for level, parts in found if parts]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, but much faster, since no expression holds an import."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _files(folder: Path, parts: Sequence[str]) -> list[Path]:
    """Those that the module could be, whether or not they exist."""
    return [folder.joinpath(*parts, "__init__.py"), folder.joinpath(*parts).with_suffix(".py")]


def _our_files(parts: Sequence[str]) -> list[Path]:
    """The public names are left out, so that an upgrade does not repeat the runs that use them."""
    folder = _folder_of(parts[0]) if parts else None
    return _files(folder.parent, parts) if folder else []


@cache
def _folder_of(part: str) -> Path | None:
    """In a clone, the predictors are not in the package's own folder."""
    spec = find_spec(f"{_OURS}.{part}")
    is_package = spec and spec.submodule_search_locations
    return Path(spec.origin).resolve().parent if spec and spec.origin and is_package else None
