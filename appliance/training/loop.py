"""The training loop, with its checkpoints."""

from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.optim import Optimizer

from appliance.inference.networks import Network, mixed_precision
from appliance.training.lessons import Example, Lesson, mirrored
from appliance.training.muon import Muon

CHECKPOINT_FORMAT = "1"
CHECKPOINT_STEPS = 250
LEARNING_RATE, FINE_TUNING_RATE = 2e-3, 5e-4
WARM_UP_STEPS = 100
POOL_SIZE = 96


def train(
    lesson: Lesson,
    out: Path,
    steps: int,
    seed: int = 0,
    start: Network | None = None,
    peak_rate: float = LEARNING_RATE,
) -> Iterator[tuple[int, dict[str, float]]]:
    """Train up to `steps`, from the checkpoint in `out` if there is one. Yields each step and its losses.

    Without a network to `start` from, it starts from scratch.
    """
    torch.manual_seed(seed)
    checkpoint = out / f"{lesson.network.name}.checkpoint.safetensors"
    # A run goes on with the widths that it began with, which the file beside its checkpoint has.
    network = (lesson.network.load(out) if checkpoint.exists() else start or lesson.network()).to(lesson.device)
    optimizers = _optimizers(network)
    done = _restore(checkpoint, network, optimizers) if checkpoint.exists() else 0
    batches = _batches(lesson, np.random.default_rng([seed, done]))

    for step in range(done + 1, steps + 1):
        batch = next(batches)
        with mixed_precision(lesson.device):
            losses = lesson.losses(network, batch)
        network.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        rate = peak_rate * min(step / WARM_UP_STEPS, 1.0, (steps + 1 - step) / (0.7 * steps))
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            network.save(out)
            _save(checkpoint, network, optimizers, step)
        yield step, {name: loss.item() for name, loss in losses.items()}


def _batches(lesson: Lesson, rng: np.random.Generator) -> Iterator[Example]:
    """Draw from a pool of recent examples, into which new ones flow at the lesson's rate."""
    pool: deque[Example] = deque(maxlen=POOL_SIZE)
    drawn = 0
    while True:
        chosen = []
        for _ in range(lesson.batch_size):
            if drawn % lesson.reuse == 0 or len(pool) < POOL_SIZE:
                with lesson.device:
                    pool.append(lesson.example(rng))
            drawn += 1
            example = pool[rng.integers(len(pool))]
            chosen.append(mirrored(example) if rng.random() < 0.5 else example)
        yield {name: torch.stack([example[name] for example in chosen]) for name in chosen[0]}


def _optimizers(network: Network) -> list[Optimizer]:
    """Muon for the hidden kernels, and Adam for biases and the output layers."""
    hidden = {name: value for name, value in network.named_parameters() if value.ndim == 2 and ".head." not in name}
    rest = [value for name, value in network.named_parameters() if name not in hidden]
    return [Muon(hidden.values()), torch.optim.Adam(rest, betas=(0.9, 0.99))]


def _save(path: Path, network: Network, optimizers: list[Optimizer], step: int) -> None:
    tensors = dict(network.state_dict())
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{key}": value for key, value in state.items()}
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"format": CHECKPOINT_FORMAT, "step": str(step)})
    partial.replace(path)


def _restore(path: Path, network: Network, optimizers: list[Optimizer]) -> int:
    with safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != CHECKPOINT_FORMAT:
            raise ValueError(f"{path} has format {metadata.get('format')}, not {CHECKPOINT_FORMAT}.")
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
    network.load_state_dict({key: tensors.pop(key) for key in network.state_dict()})
    states: list[dict[int, dict[str, torch.Tensor]]] = [defaultdict(dict) for _ in optimizers]
    for key, value in tensors.items():
        number, index, name = key.split("/")
        states[int(number)][int(index)][name] = value
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return int(metadata["step"])
