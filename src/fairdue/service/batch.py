"""Rows as a contributor sent them, encoded and fingerprinted."""

from hashlib import blake2b
from typing import Any

import numpy as np

from fairdue.errors import InputError, needs_extra
from fairdue.service.orders import Order, Refused
from fairdue.service.reference import Reference, row_digests
from fairdue.tables import Encoder
from fairdue.tables.names import find_column

with needs_extra("service"):
    from pydantic_core import to_json


class RowBatch:
    """`digests` identify rows within a campaign. `key` identifies a seller's set of rows."""

    __slots__ = ("X", "cells", "digests", "key", "labels", "partial_keys")

    def __init__(self, order: Order, reference: Reference) -> None:
        encoder = reference.encoder
        try:
            self.X = encoder.transform_records(order.rows)
            if order.action == "accept":
                self._read_labels(order.rows, encoder)
        except InputError as error:
            raise Refused(422, str(error)) from None
        _, campaign, contributor = order.caller
        self.digests = row_digests(campaign, self.X)
        self.partial_keys = reference.partial_keys(self.X)
        seller = contributor.encode()
        self.key = blake2b(
            b"".join([seller, b"\0", *sorted(self.digests)]), digest_size=16
        ).digest()

    def _read_labels(self, rows: list[dict[str, Any]], encoder: Encoder) -> None:
        columns = [*encoder.columns, str(encoder.target)]
        try:
            cells = [[row[column] for column in columns] for row in rows]
        except KeyError:  # the encoder forgives letter case and spaces in a name
            known = [*columns, *encoder.unused]
            spelt = [{find_column(key, known, "a row"): row[key] for key in row} for row in rows]
            cells = [[row.get(column) for column in columns] for row in spelt]
        self.labels: np.ndarray = encoder.encode_labels([row[-1] for row in cells])
        self.cells = to_json(cells).decode()
