"""The leader's best reward, when caps can give its payoff several peaks.

As the reward grows, total speed grows and each participant goes from idle to free to capped. So
on a range of rewards the payoff is at most that of its lowest reward with its highest speed, and
only those whose state differs at the two ends need another look. Ranges are halved, the most
promising first, until nobody changes state in them; there the payoff is concave.
"""

import heapq
from itertools import count
from math import inf, log1p

from fairdue.arrays import Floats
from fairdue.mechanisms.reward.followers import NOBODY, Tally, set_aside, total_between, total_speed

Point = tuple[float, float]  # a reward, and the total speed that it buys


def best_reward(costs: Floats, caps: Floats, satisfaction: float) -> float:
    def payoff(reward: float, total: float) -> float:
        return satisfaction * log1p(total) - reward

    # Nobody is capped at the first reward, and past the second more speed is not worth its price.
    ends = min(1e-12 * satisfaction, costs.min() * caps.min()), satisfaction
    left, right = ((float(reward), total_speed(costs, caps, reward)) for reward in ends)
    order = count()
    ranges = [(-inf, next(order), left, right, costs, caps, NOBODY)]
    best, chosen = 0.0, 0.0
    while ranges and -ranges[0][0] > best:
        _, _, left, right, costs, caps, known = heapq.heappop(ranges)
        costs, caps, known = set_aside(costs, caps, known, left, right)
        if not len(costs):
            point = _peak(known, left, right, satisfaction)
        else:
            reward = (left[0] + right[0]) / 2
            point = reward, total_between(costs, caps, known, reward, left[1], right[1])
            if right[0] - left[0] > 1e-13 * right[0]:
                for start, end in (left, point), (point, right):
                    bound = payoff(start[0], end[1])
                    heapq.heappush(ranges, (-bound, next(order), start, end, costs, caps, known))
        if payoff(*point) > best:
            best, chosen = payoff(*point), point[0]
    return chosen


def _peak(known: Tally, left: Point, right: Point, satisfaction: float) -> Point:
    """The best point of a range in which nobody changes state."""
    free, free_cost, capped = known
    if not free or (free == 1 and not capped):
        return left

    def rises(total: float) -> bool:
        base = (free - 1) * total + capped
        return satisfaction / (1 + total) > free_cost * (total / base) * (1 + capped / base)

    low, high = left[1], right[1]
    if not rises(low):
        return left
    if rises(high):
        return right
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if rises(middle) else (low, middle)
    return free_cost * low * low / ((free - 1) * low + capped), low
