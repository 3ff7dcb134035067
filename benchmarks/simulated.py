"""Accuracy on simulated scans of heads that were kept out of training."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import torch

import appliance
from appliance.config import Inference
from appliance.inference.geometry import Volume, transform
from appliance.inference.model import load_model
from appliance.inference.normalization import normalize
from appliance.inference.pose import find_pose
from appliance.regions import REPORTED
from appliance.tracers import TRACERS
from appliance.training.agreement import HEADINGS, agreement, markdown_table
from appliance.training.uptake import OTHER_KINDS, lost_tissue
from benchmarks.heads import Person, Simulated, as_image, draw

# Kang et al., J Nucl Med 2023;64:659, on real scans against each person's FreeSurfer labels.
KANG_R_SQUARED = {
    "global": 0.986,
    "frontal": 0.987,
    "cingulate_precuneus": 0.981,
    "lateral_parietal": 0.977,
    "lateral_temporal": 0.987,
    "medial_temporal": 0.891,
}


@dataclass(frozen=True)
class Comparison:
    pairs: dict[str, tuple[list[float], list[float]]]
    """The SUVRs from the heads' own labels and ours: for each region, and ADNI's by each reader."""
    withheld: Counter[str]
    """How many scans have neither, by cause."""


def compare(scans: list[Simulated]) -> Comparison:
    pairs, withheld = defaultdict(lambda: ([], [])), Counter()
    for scan in scans:
        volume = scan.volume()
        own, result = scan.own_means(volume), appliance.quantify(as_image(volume), "florbetapir")
        if not result.regions:
            withheld[result.cause.replace("_", " ")] += 1
            continue
        found = {row.region: (own[row.region] / own[row.reference], row.both) for row in result.regions}
        adni = own["adni"] / own["whole_cerebellum"]
        found |= {"adni": (adni, result.adni_suvr), "second": (adni, result.resnet_suvr)}
        for name, (reference, ours) in found.items():
            pairs[name][0].append(reference)
            pairs[name][1].append(ours)
    return Comparison(pairs, withheld)


def readers_table(groups: list[dict]) -> str:
    rows, cutoff = [], TRACERS["florbetapir"].adni_cutoff
    for name, label in (("second", "The second reader"), ("adni", "The masks (`adni_suvr`)")):
        own, ours = np.concatenate([pairs[name] for pairs in groups], axis=1)
        rmse, right = np.sqrt(np.mean((ours - own) ** 2)), (ours > cutoff) == (own > cutoff)
        rows.append([label, len(own), f"{np.mean(own > cutoff):.0%}", f"{rmse:.3f}", f"{right.mean():.1%}"])
    return markdown_table(["Reader", "Scans", "Positive", "RMSE", "Accuracy"], rows)


def regional_table(pairs: dict) -> str:
    rows = [
        [each.label, *agreement(*pairs[each.name]).cells(3), KANG_R_SQUARED.get(each.name, "")] for each in REPORTED
    ]
    return markdown_table(["Region", *HEADINGS, "Kang's R²"], rows)


def global_table(groups: dict[str, Comparison]) -> str:
    rows = []
    for name, group in groups.items():
        causes = ", ".join(f"{count} {cause}" for cause, count in group.withheld.most_common())
        rows.append([name, *agreement(*group.pairs["global"]).cells(3), causes])
    return markdown_table(["Heads", *HEADINGS, "Withheld"], rows)


def with_infarct(scan: Simulated, rng: np.random.Generator) -> Simulated:
    return replace(scan, uptake=replace(scan.uptake, lesion_radius_mm=rng.uniform(12, 28)))


@torch.inference_mode()
def shrinkage(scan: Simulated) -> float:
    """How much less of MNI space the anatomical warp gives an infarct than it gives the same place without one."""
    head, model = scan.person.head, load_model(Inference())
    lesion = lost_tissue(head, scan.uptake)
    sizes = []
    for each in (scan, replace(scan, uptake=replace(scan.uptake, lesion_radius_mm=0.0))):
        volume = each.volume()
        in_scan = lesion.sample(transform(head.from_mni, scan.placement.to_mni(scan.placement.grid)))
        warp = normalize(volume, find_pose(volume, model.pose), model).anatomical
        sizes.append(float(Volume(in_scan, volume.affine).sample(warp.points).sum()))
    return 1 - sizes[0] / sizes[1]


def other_tracers(people: list[Person], rng: np.random.Generator, each_kind: int) -> str:
    rows = []
    for kind in OTHER_KINDS:
        scans = (draw(people[index % len(people)], rng, kind) for index in range(each_kind))
        results = [appliance.quantify(as_image(scan.volume()), "florbetapir") for scan in scans]
        rows.append([kind, each_kind, sum(result.suvr is not None for result in results)])
    return markdown_table(["Kind", "Scans", "Got a number"], rows)
