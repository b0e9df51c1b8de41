"""The model and its data: scikit-learn's copy of the UCI handwritten digits."""

import torch
from sklearn.datasets import load_digits
from torch import nn

SERVER_ROWS = 360


def make_model():
    return nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def load(partition=None, partitions=1):
    """A client's rows or, with no partition, those that the server keeps to score models on."""
    X, y = load_digits(return_X_y=True)
    rows = slice(SERVER_ROWS)
    if partition is not None:
        rows = slice(SERVER_ROWS + partition, None, partitions)
    return torch.tensor(X[rows] / 8 - 0.6, dtype=torch.float32), torch.tensor(y[rows])


def fit(model, X, y, epochs=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    for _ in range(epochs):
        for rows in torch.randperm(len(y)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
            optimizer.step()


def make_score():
    """The mean probability given to the right digit. It pays more steadily than accuracy does."""
    model, (X, y) = make_model(), load()

    @torch.no_grad()
    def score(arrays):
        tensors = map(torch.from_numpy, arrays)
        model.load_state_dict(dict(zip(model.state_dict(), tensors, strict=True)))
        return model(X).softmax(dim=1)[range(len(y)), y].mean()

    return score
