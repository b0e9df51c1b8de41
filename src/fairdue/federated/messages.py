"""Read Flower's messages without changing or copying them."""

import io
import math
from collections.abc import Sequence

import numpy as np
from flwr.app import Array, ArrayRecord, Message
from numpy.lib import format as npy

from fairdue.errors import InputError
from fairdue.federated.updates import Arrays, BadUpdate, read_count, read_model

_SECURE_AGGREGATION = "secaggplus_configs"  # the record that its messages carry
_HEADERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
_MASK_SIZE = 30  # times the model's
_SAMPLED_NUMBERS = 1024  # of each array

HIDDEN = (
    "Secure aggregation hides each client's update, so their contributions cannot be measured. "
    "Turn it off, or pay by a rule that needs no updates, such as one from `fairdue plan`."
)


def views(record: ArrayRecord, keys: Sequence[str]) -> Arrays:
    """Views of immutable bytes, so they outlast a strategy that empties or overwrites a reply."""
    if set(record) != set(keys):
        raise BadUpdate("its arrays are not named as the model's are")
    return [_view(record[key]) for key in keys]


def _view(array: Array) -> np.ndarray:
    try:
        if array.stype != "numpy.ndarray":
            raise ValueError(array.stype)
        stream = io.BytesIO(array.data)
        shape, fortran, dtype = _HEADERS[npy.read_magic(stream)](stream)
        numbers = np.frombuffer(array.data, dtype, math.prod(shape), stream.tell())
        return numbers.reshape(shape, order="F" if fortran else "C")
    except Exception as error:  # the bytes are a stranger's, and NumPy's parser raises many kinds
        raise BadUpdate("its arrays cannot be decoded") from error


def read_reply(
    reply: Message, keys: Sequence[str], model: Arrays, count_key: str | None
) -> tuple[Arrays, float]:
    """Without a `count_key`, every update weighs the same."""
    records = list(reply.content.array_records.values())
    if len(records) != 1:
        raise BadUpdate(f"it has {len(records)} array records, not one")
    arrays = read_model(views(records[0], keys), model)
    if count_key is None:
        return arrays, 1.0
    counts = [m[count_key] for m in reply.content.metric_records.values() if count_key in m]
    if len(counts) != 1:
        raise BadUpdate(f"it does not give one {count_key!r}")
    return arrays, read_count(counts[0])


def refuse_secure_aggregation(messages: Sequence[Message]) -> None:
    """All must show it, so that no single client can stop a run."""
    if messages and all(
        _SECURE_AGGREGATION
        in (message.error.reason or "" if message.has_error() else message.content)
        for message in messages
    ):
        raise InputError(HIDDEN)


def refuse_masks(start: Arrays, updates: Sequence[tuple[Arrays, float]]) -> None:
    """Masked models are each far larger than their mean, in which the masks cancel."""

    def sample(model: Arrays) -> np.ndarray:
        return np.concatenate([array.flat[:_SAMPLED_NUMBERS] for array in model], dtype=float)

    counts = [count for _, count in updates]
    if len(updates) < 2 or not sum(counts):
        return
    clients = np.array([sample(arrays) for arrays, _ in updates])
    mean = min(np.abs(np.average(clients, 0, weights)).sum() for weights in (counts, None))
    if np.abs(clients).sum(axis=1).min() > _MASK_SIZE * max(mean, np.abs(sample(start)).sum()) > 0:
        raise InputError(f"The updates look masked: each is far larger than their mean. {HIDDEN}")
