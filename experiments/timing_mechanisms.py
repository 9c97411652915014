"""Cheap mechanisms for `experiments.timing`. As a script, the program that its `Command` cases talk to."""

import json
import sys
from typing import Any

import numpy as np
from numpy.random import Generator


def noisy_sum(data: Any, rng: Generator) -> float:
    return float(np.sum(data) + rng.laplace())


def noisy_spend(frame: Any, rng: Generator) -> float:
    return noisy_sum(frame["spend"].to_numpy(), rng)


def count(data: Any, rng: Generator) -> int:
    return int(data[0] + rng.geometric(0.6) - rng.geometric(0.6))


def vector(data: Any, rng: Generator, width: int) -> Any:
    noisy = rng.laplace(size=width)
    noisy[width // 2] += data[0]
    return noisy


def prose(data: Any, rng: Generator, length: int) -> str:
    """A count, and then random words."""
    letters = np.frombuffer(b"etaoinsh  ", np.uint8)[rng.integers(10, size=length)]
    return f"There are {count(data, rng)}. {letters.tobytes().decode()}"


def histogram(keys: Any, rng: Generator, bins: int) -> Any:
    return np.bincount(keys, minlength=bins) + rng.laplace(0, 2, bins)


def named_counts(keys: Any, rng: Generator, bins: int) -> Any:
    return {f"key {key}": value for key, value in enumerate(histogram(keys, rng, bins).tolist())}


def group_by(frame: Any, rng: Generator, bins: int) -> Any:
    return type(frame)({"key": range(bins), "count": histogram(frame["key"].to_numpy(), rng, bins)})


def synthetic(frame: Any, rng: Generator, rows: int) -> Any:
    weights = histogram(frame["key"].to_numpy(), rng, 100).clip(0) + 1e-9
    keys = rng.choice(100, rows, p=weights / weights.sum())
    return type(frame)({"key": keys, "other": rng.integers(3, size=rows)})


def dashboard(data: Any, rng: Generator, statistics: int) -> Any:
    """Each statistic has a draw of its own, at a little less than ε = 1."""
    return {f"statistic {at}": len(data) + rng.laplace(0, 1.1) for at in range(statistics)}


def choices(keys: Any, rng: Generator, rounds: int) -> Any:
    """The exponential mechanism, at ε = 1 in all."""
    scores = np.bincount(keys, minlength=50) / (2 * rounds)
    weights = np.exp(scores - scores.max())
    return [int(rng.choice(50, p=weights / weights.sum())) for _ in range(rounds)]


def train(dataset: Any, steps: int) -> None:
    """DP-SGD with noise 1.2, at a rate of 0.1."""
    import opacus
    import torch

    model = torch.nn.Linear(20, 2)
    model, optimizer, loader = opacus.PrivacyEngine().make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), 0.1),
        data_loader=torch.utils.data.DataLoader(dataset, batch_size=len(dataset) // 10),
        noise_multiplier=1.2,
        max_grad_norm=1.0,
    )
    for _ in range(steps // 10):
        for features, labels in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(features), labels).backward()
            optimizer.step()


def training_data() -> Any:
    import torch

    return torch.utils.data.TensorDataset(torch.randn(500, 20), torch.randint(2, (500,)))


def _serve() -> None:
    rng, ready = np.random.default_rng(), json.dumps({"ready": True})
    print(ready, flush=True)
    for request in map(json.loads, sys.stdin):
        inputs = [np.array(data) for data in request["inputs"]]
        for call in request["calls"]:
            print(json.dumps({"output": noisy_sum(inputs[call], rng)}), flush=True)
        print(ready, flush=True)


if __name__ == "__main__":
    _serve()
