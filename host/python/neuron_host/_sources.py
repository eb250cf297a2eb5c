"""A neuron's files, from values in memory."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._errors import ManifestError
from ._plain import plain

Text = str | bytes
Manifest = Text | Mapping[str, Any]
Tests = Text | Sequence[Mapping[str, Any]]
BodyLanguage = Literal["python", "js", "ts"]


def neuron_files(
    manifest: Manifest,
    body: Text,
    language: BodyLanguage,
    birth: Tests | None,
    test_birth: Text | None,
    fixtures: Mapping[str, Text] | None,
    modules: Mapping[str, Text] | None,
) -> dict[str, bytes]:
    is_component = isinstance(body, bytes) and body.startswith(b"\0asm")
    extension = "wasm" if is_component else "py" if language == "python" else language
    files = {
        **(modules or {}),
        "manifest.yaml": manifest,
        f"body.{extension}": body,
        "birth.yaml": birth,
        "test_birth.py": test_birth,
        **{f"fixtures/{name}": content for name, content in (fixtures or {}).items()},
    }
    return {name: _encode(name, content) for name, content in files.items() if content is not None}


def _encode(name: str, content: object) -> bytes:
    try:
        if name.endswith(".yaml") and not isinstance(content, str | bytes):
            # JSON is YAML.
            content = json.dumps(content, indent=2, ensure_ascii=False, default=plain)
        if isinstance(content, str):
            return content.encode()
    except (TypeError, ValueError) as error:
        raise ManifestError(f"{name} cannot be written: {error}") from None
    if not isinstance(content, bytes):
        raise ManifestError(f"{name} must be text or bytes, not `{type(content).__name__}`")
    return content
