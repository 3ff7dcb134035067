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
from appliance.inference.networks import GreyNet, PoseNet, TissueNet, WarpNet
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
    grey: GreyNet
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


def own_or_packaged(file: Path) -> Path:
    """Where a site's folder lacks the grey network or the second reader, the packaged one serves."""
    return file if file.exists() else ASSETS / file.name


@cache
def load_model(settings: Inference) -> Model:
    _keep_freed_memory()
    device = choose_device(settings.device)
    folder: Path = settings.models or ASSETS
    classifier, grey_file = own_or_packaged(folder / CLASSIFIER), own_or_packaged(GreyNet.path(folder))
    try:
        pose, tissue, warp = PoseNet.load(folder), TissueNet.load(folder), WarpNet.load(folder)
        grey, second_reader = GreyNet.load(grey_file.parent), ResNet.load(classifier)
    except (OSError, ValueError, SafetensorError) as error:
        raise SetupError(f"The networks in {folder} cannot be loaded: {error}") from error
    digest = hashlib.sha256()
    for file in (pose.path(folder), tissue.path(folder), warp.path(folder), grey_file, classifier):
        digest.update(file.read_bytes())
    for network in (pose, tissue, warp, grey, second_reader):
        network.to(device)
    return Model(pose, tissue, warp, grey, second_reader, device, digest.hexdigest()[:12])
