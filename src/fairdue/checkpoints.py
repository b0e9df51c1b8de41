"""A valuation's progress on disk: NumPy arrays, tied to the data and settings that made them."""

import hashlib
import io
import types
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from fairdue.errors import InputError
from fairdue.files import write_file

FORMAT = 1


class Checkpoint:
    def __init__(self, path: Path, identity: object) -> None:
        self.path = path
        digest = hashlib.sha256()
        _describe(identity, digest)
        self.fingerprint = digest.hexdigest()

    def load(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        try:
            with np.load(self.path) as archive:
                state = dict(archive)
            version, fingerprint = state.pop("format"), state.pop("fingerprint")
        except (BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.path} is not a fairdue checkpoint. Name another file."
            ) from error
        if version > FORMAT:
            raise InputError(f"{self.path} comes from a newer fairdue. Upgrade to resume it.")
        if fingerprint != self.fingerprint:
            raise InputError(
                f"The checkpoint {self.path} belongs to other data or settings. "
                "Restore them, or name another file."
            )
        return state

    def save(self, state: Mapping[str, Any]) -> None:
        archive = io.BytesIO()
        np.savez(archive, format=FORMAT, fingerprint=self.fingerprint, **state)
        write_file(self.path, archive.getvalue())


def _describe(thing: Any, digest: Any) -> None:
    """Hash by content. A pickle would differ between library versions, and repr abbreviates."""
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        digest.update(f"{thing.dtype.str}{thing.shape}".encode())
        digest.update(np.ascontiguousarray(thing).view(np.uint8))
    elif isinstance(thing, list | tuple | np.ndarray):
        digest.update(f"[{len(thing)}".encode())
        for item in thing:
            _describe(item, digest)
    elif isinstance(thing, dict):
        _describe(sorted(thing.items(), key=lambda item: str(item[0])), digest)
    elif isinstance(thing, type):
        digest.update(thing.__qualname__.encode())
    elif is_dataclass(thing):
        # Without defaults, so that a later release can add an option and still resume.
        settled = {f.name: (getattr(thing, f.name), f.default) for f in fields(thing) if f.compare}
        _describe(
            {name: now for name, (now, usual) in settled.items() if not _same(now, usual)}, digest
        )
    elif hasattr(thing, "get_params"):
        _describe([type(thing), thing.get_params(deep=False)], digest)
    elif isinstance(thing, types.FunctionType):
        digest.update(thing.__qualname__.encode())
    else:
        digest.update(repr(thing).encode())


def _same(setting: object, default: object) -> bool:
    return type(setting) is type(default) and setting == default
