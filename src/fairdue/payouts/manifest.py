"""The record of a payout, and the audit that repeats it."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fairdue.errors import InputError
from fairdue.payouts.paying import payout
from fairdue.payouts.result import Payout
from fairdue.valuation import Progress

MANIFEST = "manifest.json"
_FORMAT, _VERSION = "fairdue-payout", 1
_TOLERANCE = 1e-9  # for floats, which processors round differently; money must be equal


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def describe_sources(sources: Mapping[str, Path], directory: Path) -> dict[str, dict[str, str]]:
    """Each table's digest and place. Either path finds it after the results have been moved."""
    return {
        role: {
            "path": str(path.resolve()),
            "relative_path": Path(os.path.relpath(path.resolve(), directory.resolve())).as_posix(),
            "sha256": digest_of(path),
        }
        for role, path in sources.items()
    }


def manifest_bytes(
    result: Payout,
    sources: Mapping[str, Mapping[str, str]],
    settings: Mapping[str, Any],
    files: Mapping[str, bytes],
) -> bytes:
    """`settings` are the keywords of `payout`, and `files` what is saved beside the manifest."""
    record = {
        "format": _FORMAT,
        "version": _VERSION,
        "fairdue": version("fairdue"),
        "sources": sources,
        "settings": settings,
        "result": result.to_dict(),
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    return (json.dumps(record | {"checksum": _checksum(record)}, indent=2) + "\n").encode()


def _checksum(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Audit:
    differences: list[str]
    notices: list[str]


def audit(
    directory: str | os.PathLike[str],
    *,
    table: str | os.PathLike[str] | None = None,
    validation: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Recompute a saved payout. `table` and `validation` say where the files are, if they moved."""
    folder = Path(directory)
    record = _read(folder / MANIFEST)
    differences = []
    if record.pop("checksum", None) != _checksum(record):
        differences.append(f"{MANIFEST} was changed after it was written.")
    try:
        sources = _find(record["sources"], folder, {"table": table, "validation": validation})
        for role, path in sources.items():
            if digest_of(path) != record["sources"][role]["sha256"]:
                differences.append(f"The {role} file {path} is not the one that was used.")
        for name in ("payouts.csv", "report.html"):
            if not (folder / name).is_file():
                differences.append(f"{name} is missing.")
            elif digest_of(folder / name) != record["files"][name]:
                differences.append(f"{name} was changed after it was written.")
        settings = {name: record["settings"][name] for name in RECORDED}
        recorded, release = dict(record["result"]), str(record["fairdue"])
    except (KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError) and not differences:
            raise
        return Audit([*differences, f"{MANIFEST} cannot be followed: {error}"], [])

    notices = []
    if release != version("fairdue"):
        notices.append(f"The payout was made with fairdue {release}; this is {version('fairdue')}.")
    try:
        result = payout(**sources, **settings, jobs=jobs, progress=progress)
    except (InputError, TypeError, AttributeError) as error:
        if not differences and not isinstance(error, InputError):
            raise
        return Audit([*differences, f"The payout cannot be repeated: {error}"], notices)
    differences += _compare(recorded, result.to_dict())
    if not differences and (folder / "payouts.csv").read_bytes() != result.to_csv():
        differences.append("payouts.csv does not hold the recomputed payout.")
    return Audit(differences, notices)


# All that a manifest may set. It comes from another party, so it names no scheduler or file.
RECORDED = (
    *("target", "provider", "received", "group", "ignore", "keep", "task"),
    *("encoding", "sheet", "decimal", "amount", "currency", "per_row"),
    *("players", "model", "metric", "method", "beta", "baseline"),
    *("evaluations", "precision", "seed"),
)


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Name the folder that payout --out wrote."
        ) from error
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != _FORMAT:
        raise InputError(f"{path} is damaged, or is no payout manifest. Restore it from a copy.")
    if record.get("version") != _VERSION:
        raise InputError(f"{path} has version {record.get('version')}. Upgrade fairdue to read it.")
    return record


def _find(recorded: Any, folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for role, path in given.items():
        if role == "validation" and role not in recorded:
            if path is not None:
                raise InputError("This payout had no validation table. Leave out --validation.")
            continue
        source = recorded[role]
        places = [folder / source["relative_path"], Path(source["path"])]
        present = [place for place in (places if path is None else [Path(path)]) if place.is_file()]
        if not present:
            missing = path or source["path"]
            raise InputError(
                f"The {role} file {missing} is not there. Give its place: --{role} FILE."
            )
        found[role] = present[0]
    return found


def _compare(recorded: dict[str, Any], again: dict[str, Any]) -> Iterator[str]:
    def by_name(payments: Any) -> dict[str, Any]:
        listed = payments if isinstance(payments, list) else []
        return {str(p.get("provider")): p for p in listed if isinstance(p, dict)}

    then, now = by_name(recorded.pop("payouts", None)), by_name(again.pop("payouts"))
    del again["notices"]  # they name the file, which may have been renamed
    yield from _unequal("The payout", recorded, again)
    for name in sorted(then.keys() | now.keys()):
        if name in then and name in now:
            yield from _unequal(repr(name), then[name], now[name])
        else:
            yield f"{name!r} is only in the {'recorded' if name in then else 'recomputed'} payout."


def _unequal(subject: str, then: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    changes = []
    for field, new in now.items():
        old = then.get(field)
        if isinstance(old, float) and isinstance(new, float):
            if not math.isclose(old, new, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
                changes.append(f"{field} was {old:.6g} and is now {new:.6g}")
        elif old != new:
            changes.append(f"{field} was {old} and is now {new}")
    if changes:
        yield f"{subject}: {'; '.join(changes)}."
