"""Hiding API keys in settings, so that they never reach records, folder names or tables."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from ..core.files import parse_json, with_texts

HIDDEN = re.compile(r"\bhidden-(?:[0-9a-f]{8}|secret)\b")

_SECRET_SETTING = re.compile(
    r"api_?key(?!_env$)|secret|password|(?:^|(?:access|api|auth|hf)_)token$", re.I
)
_SECRET_MEMBER = re.compile(
    r"key|(?<!stop_)(?<![be]os_)token|secret|pass|pwd|auth|bearer|credential|cookie|sign|header",
    re.I,
)
_LOOKS_LIKE_A_KEY = re.compile(
    r"\b(?:sk|pk|hf|gsk|xai)[-_]\w|(?=[^\W_]*\d)[^\W_]{20}|\w{8}(?:-\w{4}){3}-"
)
_URL = re.compile(r"(https?://)([^/?#\s]*@)?([^/?#\s]*)(\S*)")
# The parts of a URL's path that are safe to show. Some gateways put the API key in the path.
_PLAIN_PART = re.compile(
    r"v\d+(?:alpha|beta)?\d*|api|openai|inference|compat|compatible-mode|deployments|models|beta|"
)
# A shorter secret is hidden only where it is the whole value, since it could be part of any word.
_LONG_ENOUGH = 6


class Secrets:
    """The secrets among some settings, and what stands in for each."""

    def __init__(self, *settings: Mapping[str, Any], declared: Collection[str] = ()) -> None:
        """`declared` names the secret settings. Those that look like secrets are hidden too."""
        self._stand_ins: dict[str, str] = {}
        for mapping in settings:
            for name, value in mapping.items():
                if isinstance(value, str) and value and not HIDDEN.fullmatch(value):
                    self._stand_ins |= dict(_in_setting(name, value, name in declared))

    def hide(self, value: Any) -> Any:
        """Copy text or a JSON value, with each secret replaced by its stand-in."""
        return with_texts(self._hide_in_text, value)

    def _hide_in_text(self, text: str) -> str:
        for secret in sorted(self._stand_ins, key=len, reverse=True):
            if len(secret) >= _LONG_ENOUGH or secret == text:
                text = text.replace(secret, self._stand_ins[secret])
            else:  # A row's name spells a setting out as NAME=VALUE.
                text = re.sub(rf"(?<==){re.escape(secret)}(?=[,)])", self._stand_ins[secret], text)
        return text


def _in_setting(name: str, text: str, is_declared: bool) -> Iterator[tuple[str, str]]:
    """Yield (secret, stand-in) for each secret in the setting."""
    if is_declared or _SECRET_SETTING.search(name):
        yield text, _slow_stand_in(text)
    elif _URL.fullmatch(text):
        yield from _in_url(text)
    elif text.lstrip().startswith("{"):
        try:
            members = parse_json(text)
        except ValueError:
            return
        found: dict[str, str] = {}
        hidden = _in_json(members, found, "")
        if found:
            yield from found.items()
            yield text, json.dumps(hidden)


def _in_url(url: str) -> Iterator[tuple[str, str]]:
    scheme, login, host, rest = _URL.fullmatch(url.rstrip("/")).groups("")  # type: ignore[union-attr]
    parts = re.split(r"([/?#])", rest)
    secrets = [p for p in parts[::2] if not (_PLAIN_PART.fullmatch(p) or HIDDEN.fullmatch(p))]
    if secrets or login:
        path = "".join(_stand_in(part) if part in secrets else part for part in parts)
        yield url.rstrip("/"), scheme + ("hidden-secret@" if login else "") + host + path
        yield from ((part, _stand_in(part)) for part in secrets if _LOOKS_LIKE_A_KEY.search(part))


def _in_json(value: Any, found: dict[str, str], path: str) -> Any:
    """Return the JSON value with its secrets replaced, and add each replacement to `found`."""
    if isinstance(value, dict):
        return {key: _in_json(inner, found, f"{path}.{key}") for key, inner in value.items()}
    if isinstance(value, list):
        return [_in_json(inner, found, path) for inner in value]
    if isinstance(value, str) and value and not HIDDEN.search(value):
        has_a_secret_url = _URL.fullmatch(value) and any(_in_url(value))
        if _SECRET_SETTING.search(path.rpartition(".")[2]):
            found[value] = "hidden-secret"
        elif _SECRET_MEMBER.search(path) or _LOOKS_LIKE_A_KEY.search(value) or has_a_secret_url:
            found[value] = _stand_in(value)
        return found.get(value, value)
    return value


def _stand_in(secret: str) -> str:
    """Keep a hash, since a suspected secret may be a real setting that tells two systems apart."""
    return f"hidden-{hashlib.sha256(secret.encode()).hexdigest()[:8]}"


@cache
def _slow_stand_in(secret: str) -> str:
    """It shows that the value has changed. The hash is slow, since a password could be guessed."""
    hashed = hashlib.pbkdf2_hmac("sha256", secret.encode(), b"propara-eval", 200_000)
    return f"hidden-{hashed.hex()[:8]}"
