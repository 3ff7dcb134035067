"""The trained networks, loaded on a device."""

import ctypes
import hashlib
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors import SafetensorError

from appliance.config import Inference, SetupError
from appliance.inference.networks import PoseNet, TissueNet, WarpNet
from appliance.inference.resnet import ResNet
from appliance.inference.template import ASSETS

CLASSIFIER = "classifier.safetensors"
# From malloc.h
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Model:
    pose: PoseNet
    tissue: TissueNet
    warp: WarpNet
    second_reader: ResNet
    device: torch.device
    version: str
    """A digest of the weights."""


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise SetupError('The device is set to "cuda", but torch finds none. Install its CUDA build, or use "auto".')
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the system, and getting them again is a sixth of the time."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)


@cache
def load_model(settings: Inference) -> Model:
    _keep_freed_memory()
    device = choose_device(settings.device)
    folder: Path = settings.models or ASSETS
    classifier = (folder if (folder / CLASSIFIER).exists() else ASSETS) / CLASSIFIER
    try:
        pose, tissue, warp = PoseNet.load(folder), TissueNet.load(folder), WarpNet.load(folder)
        second_reader = ResNet.load(classifier)
    except (OSError, ValueError, SafetensorError) as error:
        raise SetupError(f"The networks in {folder} cannot be loaded: {error}") from error
    digest = hashlib.sha256()
    for file in (pose.path(folder), tissue.path(folder), warp.path(folder), classifier):
        digest.update(file.read_bytes())
    return Model(
        pose.to(device), tissue.to(device), warp.to(device), second_reader.to(device), device, digest.hexdigest()[:12]
    )
