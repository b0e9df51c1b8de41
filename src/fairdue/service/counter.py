"""The three requests that trade, served as plain ASGI.

They need limits applied before the body is read, and FastAPI's own work on a request would cost
about as much as the whole sale.
"""

import re
import time
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from fairdue.ledger import StorageError
from fairdue.service.gate import Gate
from fairdue.service.metrics import Metrics
from fairdue.service.orders import Caller, Order, Refused, Reply
from fairdue.service.rules import Limits
from fairdue.service.schemas import Declined, Paid, QuoteReply, Rows
from fairdue.service.writer import Writer

# For the OpenAPI document: each action's path, reply and summary.
ACTIONS = {
    "quote": ("/v1/campaigns/{name}/quotes", QuoteReply, "Ask a price for rows without labels"),
    "accept": ("/v1/quotes/{id}/accept", Paid, "Sell the quoted rows, with their labels"),
    "decline": ("/v1/quotes/{id}/decline", Declined, "Refuse a quote"),
}
_PATH = re.compile(r"/v1/(?:campaigns/([^/]+)/quotes|quotes/([^/]+)/(accept|decline))")
_QUOTE_ID = re.compile(r"[0-9a-z-]{1,64}")


def as_refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    if isinstance(error, StorageError):
        message = "The market cannot use its database now. It is safe to repeat the request."
        return Refused(503, message, {"Retry-After": "1"})
    return Refused(500, "The market failed on this request, and changed nothing.")


def check_campaign(caller: Caller, name: str) -> None:
    if name != caller.campaign:
        raise Refused(403, f"This token is for the campaign {caller.campaign!r}.")


def check_quote_id(id: str) -> None:
    if not _QUOTE_ID.fullmatch(id):
        raise Refused(404, "You have no quote with this id.")


class Counter:
    """Answers orders, and passes every other request on."""

    def __init__(
        self, others: ASGIApp, gate: Gate, writer: Writer, limits: Limits, metrics: Metrics
    ) -> None:
        self._others, self._gate, self._writer = others, gate, writer
        self._limits, self._metrics = limits, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _PATH.fullmatch(scope["path"]) if scope["type"] == "http" else None
        if match is None:
            return await self._others(scope, receive, send)
        start = time.perf_counter()
        campaign, quote, action = match.groups("")
        action = action or "quote"
        status, headers = 200, [(b"content-type", b"application/json")]
        try:
            if scope["method"] != "POST":
                raise Refused(405, "Use POST.", {"Allow": "POST"})
            sent = dict(scope["headers"])
            authorization = sent.get(b"authorization", b"").decode("latin-1")
            caller = await self._gate.contributor(authorization, for_order=True)
            if campaign:
                check_campaign(caller, campaign)
            else:
                check_quote_id(quote)
            self._check_size(int(sent.get(b"content-length", 0)))
            rows = [] if action == "decline" else await self._read_rows(receive)
            reply: Reply = await self._writer.submit(Order(action, caller, quote, rows))
        except Exception as error:
            refusal = as_refusal(error)
            status, reply = refusal.status, {"detail": str(refusal)}
            headers += [(name.encode(), text.encode()) for name, text in refusal.headers.items()]
        body = to_json(reply)
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
        self._metrics.orders(action, status).observe(time.perf_counter() - start)

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_bytes:
            raise Refused(413, f"The body is over {self._limits.max_bytes:,} bytes. Send less.")

    async def _read_rows(self, receive: Receive) -> list[dict[str, Any]]:
        body = bytearray()
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise Refused(400, "The body was cut short.")
            body += message.get("body", b"")
            self._check_size(len(body))
            if not message.get("more_body"):
                break
        try:
            rows = Rows.model_validate_json(body).rows
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            where = ".".join(map(str, first["loc"]))[:100] or "body"
            shape = '{"rows": [{"column": value, ...}, ...]}'
            raise Refused(422, f"{where}: {first['msg']}. Send {shape}.") from None
        if len(rows) > self._limits.max_rows:
            raise Refused(413, f"There are over {self._limits.max_rows:,} rows. Send fewer.")
        return rows
