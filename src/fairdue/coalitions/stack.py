"""The rows and classes of the coalitions in a plan's slots."""

from typing import NamedTuple

import numpy as np

from fairdue.arrays import Ints
from fairdue.coalitions.lanes import inner
from fairdue.coalitions.plan import Parts, Plan, push_rows
from fairdue.coalitions.problem import Problem


class Stack(NamedTuple):
    """Slot s holds `rows[:sizes[s]]`, of which `counts[s, c]` are of class c."""

    parts: Parts
    y: Ints
    rows: Ints
    sizes: Ints
    counts: Ints

    @classmethod
    def of(cls, problem: Problem, plan: Plan) -> "Stack":
        slots = plan.target.max(initial=0) + 1
        return cls(
            problem.parts,
            np.ascontiguousarray(problem.y, np.int64),
            np.empty(len(problem.parts.rows), np.int64),
            np.zeros(slots, np.int64),
            np.zeros((slots, problem.classes), np.int64),
        )


@inner
def take_step(stack: Stack, plan: Plan, step: int) -> tuple[int, int, int]:
    """Return the number of rows before the step and after it, and the classes among them."""
    source, target = plan.source[step], plan.target[step]
    before = stack.sizes[source]
    size = stack.sizes[target] = push_rows(plan, step, stack.parts, stack.rows, before)
    for label in range(stack.counts.shape[1]):
        stack.counts[target, label] = stack.counts[source, label]
    for position in range(before, size):
        stack.counts[target, stack.y[stack.rows[position]]] += 1
    classes = 0
    for label in range(stack.counts.shape[1]):
        classes += stack.counts[target, label] > 0
    return before, size, classes
