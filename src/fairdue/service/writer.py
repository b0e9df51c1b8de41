"""Commit the orders that are waiting together: a durable write costs the same for one or many."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fairdue.ledger import StorageError
from fairdue.service.market import Market
from fairdue.service.orders import Order, Reply

_MOST_ROWS = 2000  # in one transaction
_TICK_SECONDS = 1.0

log = logging.getLogger("fairdue")


class Writer:
    """Runs the market on one thread. An order's reply is given only after its commit.

    The next transaction starts at once, so the disk works while the last replies are sent.
    """

    def __init__(self, market: Market, on_commit: Callable[[int], None]) -> None:
        self._market, self._on_commit = market, on_commit
        self._waiting: list[tuple[Order, asyncio.Future[Reply]]] = []
        self._arrived = asyncio.Event()
        self.failing = False

    def submit(self, order: Order) -> asyncio.Future[Reply]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((order, future))
        self._arrived.set()
        return future

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        tick = 0.0
        with ThreadPoolExecutor(1, "fairdue-writer") as thread:
            while True:
                self._arrived.clear()
                if loop.time() >= tick:
                    await loop.run_in_executor(thread, self._keep_time)
                    tick = loop.time() + _TICK_SECONDS
                if not self._waiting:
                    alarm = loop.call_at(tick, self._arrived.set)
                    await self._arrived.wait()
                    alarm.cancel()
                    continue
                taken = self._take()
                await loop.run_in_executor(thread, self._execute, [order for order, _ in taken])
                for order, future in taken:
                    if future.cancelled():
                        continue
                    if isinstance(order.result, Exception):
                        future.set_exception(order.result)
                    else:
                        future.set_result(order.result or {})

    def _take(self) -> list[tuple[Order, asyncio.Future[Reply]]]:
        count = rows = 0
        while count < len(self._waiting) and rows < _MOST_ROWS:
            rows += len(self._waiting[count][0].rows) or 1
            count += 1
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def _execute(self, orders: list[Order]) -> None:
        try:
            self._market.execute(orders)
        except Exception as error:
            if len(orders) > 1 and not isinstance(error, StorageError):
                for order in orders:  # one bad order must not sink the others
                    self._execute([order])
                return
            self._report(error)
            for order in orders:
                order.result = error
        else:
            self.failing = False
            self._on_commit(len(orders))

    def _keep_time(self) -> None:
        try:
            self._market.keep_time()
        except Exception as error:
            self._report(error)

    def _report(self, error: Exception) -> None:
        if not isinstance(error, StorageError):
            log.error("An order failed.", exc_info=error)
        elif not self.failing:
            self.failing = True
            log.error("%s", error)
