"""Output that is either whole or absent."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fairdue.errors import InputError


def write_files(directory: Path, contents: Mapping[str, bytes | str]) -> None:
    """Write files into a directory. None is put in place until all are safely on disk."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory, prefix=".fairdue-") as staging:
            for name, content in contents.items():
                with open(Path(staging, name), "wb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
            for name in contents:
                Path(staging, name).replace(directory / name)
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}.") from error


def write_file(path: Path, content: bytes | str) -> None:
    write_files(path.parent, {path.name: content})
