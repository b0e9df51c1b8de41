"""Monte Carlo dropout for a user's PyTorch model."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np

from fairdue.arrays import Floats
from fairdue.errors import InputError, needs_extra
from fairdue.market.checks import check_count, check_number
from fairdue.market.state import State
from fairdue.market.valuer import Valuer, gram_spectrum, nats

with needs_extra("torch"):
    import torch
    from torch import nn

_LAYERS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
_MINIBATCH = 32
_CHUNK = 256


class DropoutEntropy(Valuer):
    """Treats `samples` dropout masks as draws from the posterior of a network.

    The network maps (n, features) to a logit per class, or to one number. A row gains the mutual
    information between its class and the mask, or ½·ln(1 + variance/γ²). Every row sees the same
    masks, so a quote does not depend on luck. `model` is a copy, on the CPU, which each labelled
    purchase trains for `steps` of Adam on a uniform sample of at most `capacity` bought rows.
    """

    kind = "dropout"
    options = (
        *("features", "classes", "noise_variance", "samples"),
        *("steps", "learning_rate", "capacity", "seed"),
    )
    learned = ("information", "_kept", "_labelled", "_random")

    def __init__(
        self,
        model: nn.Module,
        features: int,
        *,
        classes: int | None = None,
        noise_variance: float = 1.0,
        samples: int = 64,
        steps: int = 5,
        learning_rate: float = 1e-3,
        capacity: int = 4096,
        seed: int = 0,
    ) -> None:
        super().__init__(features, classes)
        self.noise_variance = check_number("noise_variance", noise_variance)
        self.samples = check_count("samples", samples, least=2)
        self.steps = check_count("steps", steps)
        self.learning_rate = check_number("learning_rate", learning_rate)
        self.capacity = check_count("capacity", capacity)
        self.seed = check_count("seed", seed, least=0)
        if not isinstance(model, nn.Module):
            raise InputError(f"The model is a {type(model).__name__}. Give a torch.nn.Module.")
        self.model = copy.deepcopy(model).cpu().eval()
        self._layers = [m for m in self.model.modules() if isinstance(m, _LAYERS) and 0 < m.p < 1]
        trainable = [p for p in self.model.parameters() if p.requires_grad]
        if not self._layers or not trainable:
            raise InputError("The model needs trainable weights and an nn.Dropout layer. Add them.")
        self._dtype = trainable[0].dtype
        self._optimizer = torch.optim.Adam(trainable, lr=self.learning_rate)
        self._random = np.random.default_rng(self.seed)
        self._kept = np.zeros((0, self.features + 1))  # rows, with the label last
        self._labelled = 0
        self._check_shape()

    def _check_shape(self) -> None:
        wanted = self.classes or 1
        try:
            given = self.outputs(np.zeros((2, self.features))).shape[1]
        except RuntimeError as error:
            raise InputError(f"The model cannot take {self.features} features: {error}") from error
        if given != wanted:
            raise InputError(f"The model gives {given} outputs a row, not {wanted}. Set classes.")

    @property
    def dimension(self) -> float:
        # Dropout's uncertainty shrinks far more slowly than a linear model's.
        return float(self.features + 1 + self._labelled)

    def spectrum(self, rows: Floats) -> Floats:
        return gram_spectrum(self._deviations(rows))

    def gains(self, rows: Any) -> Floats:
        return 0.5 * np.log1p((self._deviations(self.check(rows)) ** 2).sum(axis=1))

    def absorb(self, rows: Floats, labels: Floats | None) -> float:
        gain = nats(self.spectrum(rows))
        if labels is not None:
            self._train(np.column_stack([rows, labels]))
        return gain

    def outputs(self, rows: Floats) -> Floats:
        with torch.no_grad():
            chunks = torch.tensor(rows, dtype=self._dtype).split(_CHUNK * self.samples)
            return torch.cat([self.model(c).reshape(len(c), -1) for c in chunks]).double().numpy()

    def _deviations(self, rows: Floats) -> Floats:
        """How each row's prediction moves with the mask, scaled so that its square is h."""
        draws = np.concatenate(
            [self._draw(rows[i : i + _CHUNK]) for i in range(0, len(rows), _CHUNK)]
        )
        if not np.isfinite(draws).all():
            raise InputError("The model's output is not finite for these rows. Scale the features.")
        if not self.classes:
            centred = draws[:, :, 0] - draws.mean(axis=1)
            return centred / math.sqrt(self.samples * self.noise_variance)
        from scipy.special import entr, softmax

        chances = softmax(draws, axis=2)
        mean = chances.mean(axis=1)
        information = entr(mean).sum(axis=1) - entr(chances).sum(axis=2).mean(axis=1)
        centred = (chances - mean[:, None]).reshape(len(rows), -1)
        scale = np.expm1(2 * np.maximum(information, 0)) / np.maximum((centred**2).sum(1), 1e-300)
        return centred * np.sqrt(scale)[:, None]

    def _draw(self, rows: Floats) -> Floats:
        """Outputs by row, mask and class."""
        hook = partial(_mask, torch.Generator().manual_seed(self.seed), self.samples)
        handles = [layer.register_forward_hook(hook) for layer in self._layers]
        try:
            outputs = self.outputs(np.repeat(rows, self.samples, axis=0))
        finally:
            for handle in handles:
                handle.remove()
        return outputs.reshape(len(rows), self.samples, -1)

    def _train(self, examples: Floats) -> None:
        room = self.capacity - len(self._kept)
        self._kept = np.vstack([self._kept, examples[:room]]) if room else self._kept
        for count, example in enumerate(examples[room:], start=self._labelled + room + 1):
            slot = self._random.integers(count)
            if slot < self.capacity:
                self._kept[slot] = example
        self._labelled += len(examples)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(int(self._random.integers(2**63)))
            self.model.train()
            try:
                for _ in range(self.steps * math.ceil(len(examples) / _MINIBATCH)):
                    self._step(self._kept[self._random.integers(len(self._kept), size=_MINIBATCH)])
            finally:
                self.model.eval()

    def _step(self, examples: Floats) -> None:
        batch = torch.tensor(examples, dtype=self._dtype)
        outputs, labels = self.model(batch[:, :-1]).reshape(len(batch), -1), batch[:, -1]
        if self.classes:
            loss = nn.functional.cross_entropy(outputs, labels.long())
        else:
            loss = nn.functional.mse_loss(outputs[:, 0], labels)
        self._optimizer.zero_grad()
        loss.backward()
        # One wild row must not wreck the weights.
        if nn.utils.clip_grad_norm_(self.model.parameters(), 10.0).isfinite():
            self._optimizer.step()

    def state(self) -> State:
        moments = self._optimizer.state_dict()["state"]
        return super().state() | {
            "weights": _as_arrays(self.model.state_dict()),
            "adam": [[index, _as_arrays(tensors)] for index, tensors in moments.items()],
        }

    def restore(self, state: State) -> None:
        try:
            self.model.load_state_dict(_as_tensors(state["weights"]))
        except RuntimeError as error:
            raise InputError(f"This is not the network that was saved: {error}") from error
        moments = {index: _as_tensors(arrays) for index, arrays in state["adam"]}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        self._kept = np.zeros((len(state["kept"]), self.features + 1))
        super().restore(state)


def _mask(generator: torch.Generator, samples: int, layer: Any, _: Any, output: Any) -> Any:
    """Drop the same units, or channels, from each row's nth copy."""
    grouped = output.reshape(-1, samples, *output.shape[1:])
    shape = list(grouped.shape[1:])
    if not isinstance(layer, nn.Dropout):
        shape[2:] = [1] * len(shape[2:])
    kept = torch.rand(shape, generator=generator) >= layer.p
    return (grouped * kept / (1 - layer.p)).reshape(output.shape)


def _as_tensors(pairs: list[Any]) -> dict[str, Any]:
    return {name: torch.tensor(array) for name, array in pairs}


def _as_arrays(tensors: dict[str, Any]) -> list[Any]:
    return [[name, tensor.double().numpy().copy()] for name, tensor in tensors.items()]
