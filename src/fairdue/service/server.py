"""Run the service."""

import gc
import socket

import numpy as np

from fairdue.errors import InputError, needs_extra
from fairdue.ledger import Ledger
from fairdue.market import Campaign
from fairdue.service.disguises import KeySet
from fairdue.service.reference import Reference
from fairdue.service.rules import Limits
from fairdue.tables import Encoder
from fairdue.tables.features import Scaled

with needs_extra("service"):
    import uvicorn
    from starlette.types import ASGIApp

    from fairdue.service.app import create_app


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def warm_up() -> None:
    """Compile the kernels now, and not while a first sale holds the ledger's lock."""
    X, y = np.linspace(-1, 1, 10)[:, None].copy(), np.linspace(0, 1, 10)
    encoder = Encoder([Scaled("x", "number", -9, 9, 0, 1)], "y", "numbers", None, [])
    reference = Reference(encoder, X, y)
    reference.far_row(X)
    reference.is_copy(X[0], 1, 1)
    reference.is_disguised(X[0], np.array([True]), 1)
    KeySet().add(reference.partial_keys(X))
    reference.weigh_labels(reference.no_evidence(), X, y)
    pricing = Campaign(reference.new_model(), 100, budget=100, currency="USD", leverage_cap=4.0)
    pricing.accept(pricing.quote(X[:1]), y[:1])
    pricing.decline(pricing.quote(X))


def configure(app: ASGIApp) -> uvicorn.Config:
    gc.freeze()  # or the collector walks all of NumPy, Numba and Polars again and again
    gc.set_threshold(20_000)
    return uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=10,
    )


def serve(ledger: Ledger, listener: socket.socket, limits: Limits = Limits()) -> None:  # noqa: B008
    """Serve until interrupted. Call `warm_up` first, or the first sale waits for the compiler."""
    ledger.database.use_write_ahead_log()
    uvicorn.Server(configure(create_app(ledger, limits))).run([listener])
