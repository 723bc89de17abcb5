"""Back ends: the ways to get replies from a model. They are found by entry point."""

from dataclasses import fields
from importlib.metadata import entry_points

from propara_eval import InputError
from propara_eval.core.errors import listing, unknown_name

from ..options import OF_SOME_BACKENDS, Options
from .base import Backend

GROUP = "propara_eval.backends"


def backend_for(options: Options) -> Backend:
    kind = _find(options.backend)
    if options.is_plain and not kind.reads_plain_text:
        raise InputError(
            f"The {options.backend} back end takes only chats. Choose a predictor such as "
            "llm-direct, or add --set backend=transformers."
        )
    for setting in fields(options):
        name, is_set = setting.name, getattr(options, setting.name) != setting.default
        if name in OF_SOME_BACKENDS and is_set and name not in kind.settings:
            able = next(
                each for each in ("openai", "transformers", "vllm") if name in _find(each).settings
            )
            raise InputError(
                f"The {options.backend} back end cannot use {name}. "
                f"Leave it out, or add --set backend={able}."
            )
    return kind(options)


def _find(name: str) -> type[Backend]:
    points = entry_points(group=GROUP)
    found = {point.value: point for point in points.select(name=name)}
    if not found:
        fix = "If it is built in, install this package again."
        raise unknown_name("back end", name, sorted(points.names), fix)
    if len(found) > 1:
        raise InputError(f"Several back ends are called {name}: {listing(found)}. Uninstall one.")
    kind: type[Backend] = found.popitem()[1].load()
    return kind
