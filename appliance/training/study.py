"""Reith's study: each variant on the same splits by person, one split for each seed."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from appliance.config import SetupError
from appliance.inference.second_reader import SLICES
from appliance.training.classifier import Recipe, Variant, fit, predict, saliency
from appliance.training.slices import Scans

TEST_SHARE = 0.2
TRIAL_FORMAT = 1


@dataclass(frozen=True)
class Trial:
    """One variant's answers on one seed's test scans."""

    variant: Variant
    seed: int
    cutoff: float
    suvrs: np.ndarray
    scores: np.ndarray
    examples: np.ndarray
    """The middle slice of the test scans with the lowest and the highest SUVR."""
    saliency: np.ndarray

    @property
    def positive(self) -> np.ndarray:
        return self.suvrs > self.cutoff

    @property
    def called_positive(self) -> np.ndarray:
        return self.scores > (self.cutoff if self.variant.task == "regression" else 0)


def tested(people: np.ndarray, seed: int) -> np.ndarray:
    """Which scans are kept out of training. No person has scans on both sides."""
    everyone = np.unique(people)
    if len(everyone) < 2:
        raise SetupError("A split by person needs at least two people.")
    return np.isin(
        people, np.random.default_rng(seed).permutation(everyone)[: max(1, round(TEST_SHARE * len(everyone)))]
    )


def run_trial(
    variant: Variant,
    seed: int,
    scans: Scans,
    recipe: Recipe,
    device: torch.device,
    out: Path,
    after_epoch: Callable[[], None],
) -> Trial:
    """A trial that is already in `out`, from the same scans and recipe, is not run again."""
    test, numbers = tested(scans.people, seed), SLICES[variant.slices]
    inputs = f"{TRIAL_FORMAT} {replace(recipe, imagenet=None)} {test.tolist()} {scans.suvrs[:, 0].tolist()}"
    kept = out / "trials" / f"{variant.name}-{seed}-{zlib.crc32(inputs.encode()):08x}.npz"
    if not kept.exists():
        network = fit(variant, scans.part(~test, numbers), recipe, seed, device, after_epoch)
        held_out = scans.part(test, numbers)
        suvrs, middle = held_out.suvrs[:, 0].numpy(), numbers.index(50)
        ends = held_out.slices[[suvrs.argmin(), suvrs.argmax()]]
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(
            partial := kept.with_suffix(".partial.npz"),
            suvrs=suvrs,
            scores=predict(network, variant, held_out),
            examples=ends[:, middle].float(),
            saliency=saliency(network, variant, ends)[:, middle],
        )
        partial.replace(kept)
    with np.load(kept) as arrays:
        return Trial(variant, seed, recipe.cutoff, **arrays)


def slices_for(variants: Sequence[Variant]) -> list[int]:
    return sorted({number for variant in variants for number in SLICES[variant.slices]})
