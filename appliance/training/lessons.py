"""For each network, how an example is simulated and how its answer is scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from appliance.inference.geometry import Volume, transform
from appliance.inference.networks import POSE_GRID, Network, PoseNet, TissueNet, WarpNet, mixed_precision
from appliance.inference.template import BRAIN, FIELD_GRID, IMAGE_GRID, INTRACRANIAL, load_template, on_field_grid
from appliance.training.heads import Head
from appliance.training.simulator import Placement, Spread, acquire, draw_placement, draw_scanner
from appliance.training.uptake import Uptake, draw_uptake, lost_tissue, paint, smooth_noise

ANYWHERE = Spread(degrees=(22, 12, 18), shift_mm=38, size=0.92, size_spread=0.06, warp_mm=3.0)
NEARLY_POSED = Spread(degrees=(4, 3, 3), shift_mm=5, size=1.0, size_spread=0.035, warp_mm=3.0)
POSED = Spread(degrees=(1.8, 1.2, 1.2), shift_mm=1.5, size=1.0, size_spread=0.016, warp_mm=4.5)
# An error of 1% in the standard masks' means weighs as much as one of 0.6 mm in the warp.
MM_PER_SHARE = 60
# An infarct looks like fluid, so a warp would close it. Shrinking one by a tenth weighs as much as 0.3 mm.
MM_PER_INFARCT, INFARCT_SHARE = 3, 0.6

# Each entry is [channel, i, j, k]. The channels of one whose name ends in "_mm" are x, y and z.
# An entry "a_if_mirrored_mm" stands in for "a_mm" when the example is mirrored.
Example = dict[str, Tensor]


def mirrored(example: Example) -> Example:
    """Swap left and right. Every grid, and the template, is symmetric about x = 0."""
    flipped = {name: example.get(name.replace("_mm", "_if_mirrored_mm"), example[name]).flip(1) for name in example}
    for name, value in flipped.items():
        if name.endswith("_mm"):
            value[0] *= -1
    return flipped


class Lesson(ABC):
    network: ClassVar[type[Network]]
    steps: ClassVar[int]
    batch_size: ClassVar[int] = 8
    reuse: ClassVar[int]
    """How many times an example is seen on average, since simulating one costs as much as a step."""

    def __init__(self, heads: Sequence[Head], models: Path, device: torch.device) -> None:
        self.heads, self.device = [head.to(device) for head in heads], device

    @abstractmethod
    def example(self, rng: np.random.Generator) -> Example:
        """Called with the lesson's device as torch's default."""

    @abstractmethod
    def losses(self, network: Network, batch: Example) -> dict[str, Tensor]: ...

    def _scan(
        self, placement: Placement, rng: np.random.Generator, uptake: Uptake | None = None
    ) -> tuple[Head, Tensor]:
        head = self.heads[int(rng.integers(len(self.heads)))]
        return head, acquire(head, paint(head, uptake or draw_uptake(rng)), placement, draw_scanner(rng))


class PoseLesson(Lesson):
    network = PoseNet
    steps = 4_000
    reuse = 3

    def __init__(self, heads: Sequence[Head], models: Path, device: torch.device) -> None:
        super().__init__([head.coarsened(4.0) for head in heads], models, device)

    def example(self, rng: np.random.Generator) -> Example:
        spread = ANYWHERE if rng.random() < 0.55 else NEARLY_POSED
        placement = draw_placement(POSE_GRID, spread, rng)
        head, image = self._scan(placement, rng)
        mni = placement.to_mni(POSE_GRID.halved)
        cavity = Volume(head.tissues.data[INTRACRANIAL].sum(0, keepdim=True), head.tissues.affine)
        inside = cavity.sample(transform(head.from_mni, mni)) * (mni[..., 2] > -70)
        if rng.random() < 0.06:
            return {"image": _not_a_head(rng), "inside": torch.zeros_like(inside), "mni_mm": mni.movedim(-1, 0)}
        return {"image": image, "inside": inside, "mni_mm": mni.movedim(-1, 0)}

    def losses(self, network: Network, batch: Example) -> dict[str, Tensor]:
        logits, mni = network(batch["image"])
        inside = batch["inside"][:, 0].clamp(0, 1)
        error_mm = (mni - batch["mni_mm"].movedim(1, -1)).norm(dim=-1)
        return {
            "mask": 100 * functional.binary_cross_entropy_with_logits(logits, inside),
            "mm": (error_mm * inside).sum() / inside.sum().clamp(min=1),
        }


def _not_a_head(rng: np.random.Generator) -> Tensor:
    """An ellipsoid with random organs in it, such as a trunk or a phantom."""
    blank = Volume(torch.zeros(1, *POSE_GRID.shape), POSE_GRID.affine)
    points = transform(draw_placement(POSE_GRID, ANYWHERE, rng).affine, POSE_GRID.points)
    body = (points / torch.tensor(rng.uniform([60, 60, 60], [200, 140, 400]))).norm(dim=-1) < 1
    organs = rng.uniform(0, 5) * (smooth_noise(blank, rng.uniform(20, 90), rng) > rng.uniform(0.3, 2))
    texture = (rng.uniform(0, 0.6) * smooth_noise(blank, rng.uniform(5, 30), rng)).exp()
    return replace(blank, data=(body * (1 + organs) * texture)[None].float()).blurred(rng.uniform(3, 9)).data


class TissueLesson(Lesson):
    network = TissueNet
    steps = 8_000
    reuse = 2

    def example(self, rng: np.random.Generator) -> Example:
        placement = draw_placement(IMAGE_GRID, POSED, rng)
        head, image = self._scan(placement, rng)
        tissues = head.tissues.sample(transform(head.from_mni, placement.to_mni(FIELD_GRID)), "border")
        return {"image": image, "tissues": tissues}

    def losses(self, network: Network, batch: Example) -> dict[str, Tensor]:
        truth = batch["tissues"]
        excess = (torch.xlogy(truth, truth) - truth * network(batch["image"]).log_softmax(1)).sum(1)
        return {"divergence": (excess * (0.3 + truth[:, INTRACRANIAL].sum(1))).mean()}


class AfterTissues(Lesson):
    """Learns from the tissue network's own estimates, so that network is trained first."""

    def __init__(self, heads: Sequence[Head], models: Path, device: torch.device) -> None:
        super().__init__(heads, models, device)
        self._tissue_net = TissueNet.load(models).to(device)

    def _tissues(self, image: Tensor) -> Tensor:
        with torch.no_grad(), mixed_precision(image.device):
            return self._tissue_net(image[None])[0].softmax(0).contiguous()


class WarpLesson(AfterTissues):
    network = WarpNet
    steps = 8_000
    reuse = 4

    def __init__(self, heads: Sequence[Head], models: Path, device: torch.device) -> None:
        super().__init__(heads, models, device)
        brain = Volume(load_template().tissues[BRAIN].sum(0, keepdim=True), FIELD_GRID.affine)
        near_brain = (3 * brain.blurred(12.0).data[0]).clamp(0.02, 1)
        self.weight = (near_brain / near_brain.sum()).to(device)
        masks = torch.stack([load_template().centiloid_cortex, load_template().whole_cerebellum])
        masks = on_field_grid(masks).flatten(1).to(device)
        self.in_masks = masks.any(0).nonzero()[:, 0]
        self.masks = functional.normalize(masks[:, self.in_masks], p=1)

    def example(self, rng: np.random.Generator) -> Example:
        placement = draw_placement(IMAGE_GRID, POSED, rng)
        radius_mm = rng.uniform(8, 28) * (rng.random() < INFARCT_SHARE)
        head, image = self._scan(placement, rng, uptake := replace(draw_uptake(rng), lesion_radius_mm=radius_mm))
        example = {"tissues": self._tissues(image), "image": functional.avg_pool3d(image, 2)}
        example["infarct"] = _infarct_in_scan(head, uptake, placement)
        for name in ("anatomical", "standard", "standard_if_mirrored"):
            points = placement.from_mni(transform(np.linalg.inv(head.from_mni), getattr(head, name)))
            example[f"{name}_mm"] = (points - FIELD_GRID.points).movedim(-1, 0)
        return example

    def losses(self, network: Network, batch: Example) -> dict[str, Tensor]:
        losses = {}
        for name, cascade in network.named_children():
            for stage, fields in enumerate(cascade(batch["tissues"]), start=1):
                error_mm = ((fields - batch[f"{name}_mm"]).square().sum(1) + 0.01).sqrt().mean(0)
                losses[f"{name}_{stage}_mm"] = (error_mm * self.weight).sum()
                if name == "standard":
                    losses[f"means_{stage}"] = MM_PER_SHARE * self._error_of_means(fields, batch)
                else:
                    losses[f"infarct_{stage}"] = MM_PER_INFARCT * _error_of_infarcts(fields, batch)
        return losses

    def _error_of_means(self, fields: Tensor, batch: Example) -> Tensor:
        """In the two standard masks, and of their ratio. Millimetres alone leave the cerebellum's size biased."""
        with torch.autocast(fields.device.type, enabled=False):
            both = torch.stack([fields, batch["standard_mm"]], dim=1).movedim(2, -1)
            points = (FIELD_GRID.points_like(both) + both).flatten(2, 4)[:, :, self.in_masks]
            pairs = zip(batch["image"], points, strict=True)
            values = torch.cat([Volume(image, FIELD_GRID.affine).sample(at) for image, at in pairs])
            found, true = (values @ self.masks.T).log().unbind(1)
            cortex, cerebellum = (found - true).T
            return (torch.stack([cortex, cerebellum, cortex - cerebellum]).square() + 1e-4).sqrt().mean()


def _infarct_in_scan(head: Head, uptake: Uptake, placement: Placement) -> Tensor:
    if not uptake.lesion_radius_mm:
        return torch.zeros(1, *FIELD_GRID.shape)
    lost = lost_tissue(head, uptake).coarsened(FIELD_GRID.spacing_mm)
    return lost.sample(transform(head.from_mni, placement.to_mni(FIELD_GRID)))


def _error_of_infarcts(fields: Tensor, batch: Example) -> Tensor:
    """In the share of MNI space that each takes up."""
    with torch.autocast(fields.device.type, enabled=False):
        both = torch.stack([fields, batch["anatomical_mm"]], dim=1).movedim(2, -1)
        pairs = zip(batch["infarct"], FIELD_GRID.points_like(both) + both, strict=True)
        found, true = torch.cat([Volume(mask, FIELD_GRID.affine).sample(at).sum((2, 3, 4)) for mask, at in pairs]).T
        # The 30 voxels keep a small or absent one from counting.
        return ((found - true).abs() / (true + 30)).mean()
