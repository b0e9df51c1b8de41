"""The errors that users see."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the cure."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into one line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the '{extra}' extra ({error.name} is missing). "
            f'In a clone of fairdue, run: pip install ".[{extra}]"'
        ) from error


def check_choice(option: str, given: object, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"Unknown {option} {given!r}. Choose one of: {', '.join(choices)}.")


def check_group_or_validation(group: object, validation: object) -> None:
    if group is not None and validation is not None:
        raise InputError(
            "A group only shapes the folds of cross-fitting. Give a group or validation, not both."
        )
