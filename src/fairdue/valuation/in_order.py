"""Score a list of coalitions from its start, for estimators that can use any prefix of it."""

import math
from collections.abc import Callable

import numpy as np

from fairdue.arrays import Bools, Floats
from fairdue.valuation.games import Game
from fairdue.valuation.run import Run

_LEAST_CHUNK = 32
_LARGEST_CHUNK = 2**16


class InOrder:
    """`first(count)` lists the coalitions. Under a time limit, at least `least` are scored, and
    `seconds_after` for each one are kept for the work that follows."""

    def __init__(
        self,
        game: Game,
        first: Callable[[int], Bools],
        run: Run,
        least: int,
        most: int,
        seconds: float | None,
        seconds_after: float,
    ) -> None:
        self._game, self._first, self._run, self._least = game, first, run, least
        self._seconds, self._seconds_after = seconds or math.inf, seconds_after
        self._began = run.elapsed
        self.most = int(min(most, max((self._seconds - run.elapsed) / seconds_after, least)))
        self.gains: Floats = np.empty((0, len(game.splits)))  # over the empty coalition

    def reach(self, count: int) -> bool:
        """Whether there was time to get so far."""
        while (done := len(self.gains)) < count:
            chunk = self._least - done
            if chunk <= 0:
                left = self._seconds - self._run.elapsed - done * self._seconds_after
                each = (self._run.elapsed - self._began) / done + self._seconds_after
                if left < each:
                    return False
                # Chunks grow, to fill the workers, but Ctrl-C loses at most a third of the work.
                chunk = min(max(_LEAST_CHUNK, done // 2), _LARGEST_CHUNK)
                chunk = math.ceil(min(chunk, left / each / 2))
            coalitions = self._first(min(done + chunk, count))[done:]
            utilities = self._game.utilities(coalitions, self._run)
            self.gains = np.vstack([self.gains, utilities.T - self._game.empty])
            self._run.advance(max(len(self.gains) / self.most, self._run.elapsed / self._seconds))
        return True
