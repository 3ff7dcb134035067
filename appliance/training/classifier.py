"""One variant of Reith's network: its start, its training and its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from appliance.config import SetupError
from appliance.inference.networks import mixed_precision
from appliance.inference.resnet import ResNet
from appliance.training.slices import Scans

IMAGENET_MEAN, IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WARM_UP_SHARE = 0.04


@dataclass(frozen=True)
class Variant:
    depth: int = 50
    slices: int = 3
    start: str = "imagenet"
    """Or "random"."""
    task: str = "regression"
    """Or "classification"."""

    @property
    def name(self) -> str:
        return f"resnet{self.depth}-{self.slices}-{self.start}-{self.task}"


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's. The rate falls tenfold after each third of the epochs."""

    epochs: int = 30
    batch_size: int = 32
    rate: float = 1e-4
    cutoff: float = 1.11
    quick: bool = False
    """For a CPU's few epochs from ImageNet: keeps its first stage and its batch statistics, mirrors and rescales
    the scans, and lowers the rate in a straight line."""
    imagenet: Path | None = None
    """A folder with resnet50.safetensors or resnet152.safetensors. By default they are downloaded."""


def imagenet_weights(depth: int, folder: Path | None) -> dict[str, Tensor]:
    if folder:
        return load_file(folder / f"resnet{depth}.safetensors")
    from huggingface_hub import hf_hub_download

    name = f"timm/resnet{depth}.a1_in1k"
    try:
        return load_file(hf_hub_download(name, "model.safetensors"))
    except OSError as error:
        raise SetupError(
            f"{name} cannot be fetched. Give --imagenet a folder with resnet{depth}.safetensors."
        ) from error


@torch.no_grad()
def starting_network(variant: Variant, scans: Scans, recipe: Recipe) -> ResNet:
    network = ResNet(variant.depth, variant.slices)
    channels = len(network.gain)
    mean, sd = torch.zeros(channels), torch.ones(channels)
    if variant.start == "imagenet":
        weights, copies = imagenet_weights(variant.depth, recipe.imagenet), channels // 3
        weights["conv1.weight"] = weights["conv1.weight"].repeat(1, copies, 1, 1) / copies
        network.body.load_state_dict({name: weights[name] for name in network.body.state_dict()})
        if not recipe.quick:
            mean, sd = torch.tensor(IMAGENET_MEAN * copies), torch.tensor(IMAGENET_SD * copies)
    own_sd, own_mean = torch.std_mean(scans.slices[:: 1 + len(scans.slices) // 1000].float(), (0, 2, 3))
    # The lowest and highest of 27 slices can be blank.
    gain = sd / own_sd.clamp(min=0.01)
    network.gain.copy_(gain.view(-1, 1, 1))
    network.offset.copy_((mean - gain * own_mean).view(-1, 1, 1))
    if variant.task == "regression":
        network.head.bias.copy_(scans.suvrs.mean(0))
    return network


def fit(
    variant: Variant, scans: Scans, recipe: Recipe, seed: int, device: torch.device, after_epoch: Callable[[], None]
) -> ResNet:
    torch.manual_seed(seed)
    network = starting_network(variant, scans, recipe).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.quick and variant.start == "imagenet":
        network.eval().body[:5].requires_grad_(False)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    slices, suvrs = scans.slices.to(device), scans.suvrs.to(device)
    # A last, short batch would disturb the batch norms' statistics.
    steps = max(1, len(slices) // recipe.batch_size)
    for epoch in range(recipe.epochs):
        for step, batch in enumerate(torch.randperm(len(slices), device=device).split(recipe.batch_size)[:steps]):
            images, targets = slices[batch].float(), suvrs[batch]
            share = 0.1 ** (3 * epoch // recipe.epochs)
            if recipe.quick:
                done = (epoch + (step + 0.5) / steps) / recipe.epochs
                (images, targets), share = _varied(images, targets), min(done / WARM_UP_SHARE, 1 - done)
            with mixed_precision(device):
                outputs = network(images)
            if variant.task == "regression":
                loss = functional.mse_loss(outputs, targets)
            else:
                loss = functional.cross_entropy(outputs, (targets[:, 0] > recipe.cutoff).long())
            optimizer.zero_grad()
            loss.backward()
            optimizer.param_groups[0]["lr"] = share * recipe.rate
            optimizer.step()
        after_epoch()
    return network.eval()


def _varied(images: Tensor, suvrs: Tensor) -> tuple[Tensor, Tensor]:
    """Mirrored or not, and as if the cerebellum, which the slices do not show, were brighter or darker."""
    side, level = torch.rand(2, len(images), 1, 1, 1, device=images.device)
    gain = 1 + 0.3 * (level - 0.5)
    return gain * torch.where(side < 0.5, images, images.flip(2)), gain.view(-1, 1) * suvrs


def _scores(network: ResNet, variant: Variant, slices: Tensor) -> Tensor:
    outputs = network(slices.to(network.gain))
    return outputs[:, 0] if variant.task == "regression" else outputs[:, 1] - outputs[:, 0]


@torch.no_grad()
def predict(network: ResNet, variant: Variant, scans: Scans) -> np.ndarray:
    """For each scan its summary SUVR, or the log-odds that it is positive."""
    return torch.cat([_scores(network, variant, batch) for batch in scans.slices.split(32)]).cpu().numpy()


def saliency(network: ResNet, variant: Variant, slices: Tensor) -> np.ndarray:
    """How much each pixel of a batch moves the answer (Simonyan et al., 2013)."""
    slices = slices.float().requires_grad_()
    return torch.autograd.grad(_scores(network, variant, slices).sum(), slices)[0].abs().numpy()
