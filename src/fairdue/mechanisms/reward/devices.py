"""From a device's processor and radio to its time, energy and costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairdue.arrays import Floats
from fairdue.mechanisms.checks import Roster, count, generator, number
from fairdue.mechanisms.reward.game import RewardGame


class Devices:
    """Devices that train locally and upload by radio.

    Each has `cycles` (c) a sample, `samples` (x), a `local_accuracy` (nu; smaller means more
    passes), a transmit `power` in W, a `distance` in m and a `max_frequency` in Hz. They share a
    `global_accuracy` (epsilon; smaller means more rounds), a `bandwidth` in Hz, the `noise` in W,
    `model_bits`, a `capacitance` (kappa, J a cycle and Hz) and an `energy_price` (rho, money a J).
    """

    def __init__(
        self,
        *,
        samples: ArrayLike,
        cycles: ArrayLike = 2e8,
        local_accuracy: ArrayLike = 0.7,
        power: ArrayLike = 0.15,
        distance: ArrayLike = 150.0,
        max_frequency: ArrayLike | None = None,
        global_accuracy: float = 0.5,
        bandwidth: float = 3e4,
        noise: float = 1e-13,
        model_bits: float = 1.6e5,
        capacitance: float = 5e-20,
        energy_price: float = 1.0,
        names: Sequence[str] | None = None,
    ) -> None:
        self.roster = roster = Roster(
            names, samples, cycles, local_accuracy, power, distance, max_frequency
        )
        self.samples = roster.column("number of samples", samples)
        self.cycles = roster.column("number of cycles", cycles)
        self.max_frequency = max_frequency
        self.capacitance = number("capacitance", capacitance)
        accuracy = roster.column("local accuracy", local_accuracy, below=1)
        self.passes = -np.log(accuracy)
        self.rounds = -np.log(number("global accuracy", global_accuracy, below=1)) / (
            1 - accuracy.max()
        )

        watts = roster.column("power", power)
        signal = watts * roster.column("distance", distance) ** -3 / number("noise", noise)
        bits_a_second = number("bandwidth", bandwidth) * np.log1p(signal) / np.log(2)
        self.transfer_seconds = number("model size", model_bits) / bits_a_second
        self.transfer_joules = watts * self.transfer_seconds

        price = number("energy price", energy_price) * self.rounds
        self.cost = price * self.capacitance * self.cycles * self.samples * self.passes
        self.upload_cost = price * self.transfer_joules

    def game(self, satisfaction: float = 15.0, *, reimbursed: bool = True) -> RewardGame:
        """The game among these devices. Uploads that are not reimbursed are a fixed cost."""
        game = RewardGame(
            cycles=self.cycles,
            cost=self.cost,
            max_frequency=self.max_frequency,
            satisfaction=satisfaction,
            fixed_cost=0.0 if reimbursed else self.upload_cost,
            names=self.roster.given,
        )
        game.devices = self
        return game

    def seconds_per_sample(self, frequencies: Floats) -> Floats:
        return self.passes * self.cycles / np.where(frequencies > 0, frequencies, np.inf)

    def joules_per_sample(self, frequencies: Floats) -> Floats:
        return self.passes * self.cycles * self.capacitance * frequencies

    def seconds(self, frequencies: Floats) -> Floats:
        """The length of each device's round, upload included."""
        training = self.samples * self.seconds_per_sample(frequencies)
        return training + self.transfer_seconds * (frequencies > 0)

    def joules(self, frequencies: Floats) -> Floats:
        """The energy of each device's round, upload included."""
        training = self.samples * self.joules_per_sample(frequencies)
        return training + self.transfer_joules * (frequencies > 0)


def random_devices(size: int, seed: int = 0, **settings: Any) -> Devices:
    """Devices drawn from the ranges of Huang et al. Keywords replace what is drawn."""
    random, size = generator(seed), count("number of devices", size)
    ranges = {
        "cycles": (1e8, 3e8),
        "samples": (500, 1000),
        "local_accuracy": (0.5, 0.9),
        "power": (0.1, 0.2),
        "distance": (100, 200),
    }
    drawn: dict = {name: random.uniform(*ends, size) for name, ends in ranges.items()}
    return Devices(**{**drawn, **settings})
