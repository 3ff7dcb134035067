"""One run of `train classifier`: its scans, and then the study or the node's own network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress, track

from appliance.config import Inference
from appliance.inference.model import CLASSIFIER, load_model
from appliance.inference.template import ASSETS
from appliance.manifest import read_manifest
from appliance.training.classifier import Recipe, Variant, fit, imagenet_weights
from appliance.training.comparison import effects_table, variants_table
from appliance.training.heads import load_head
from appliance.training.plots import plot_study
from appliance.training.run import fill_out
from appliance.training.slices import Sample, Scans, real_sample, simulated_samples
from appliance.training.study import run_trial, slices_for
from appliance.training.unified import read_priors


@dataclass(frozen=True)
class ClassifierRun:
    out: Path
    variants: Sequence[Variant]
    recipe: Recipe
    device: torch.device

    def check(self) -> None:
        """Fetch the starting weights now, since the scans can take hours."""
        self.out.mkdir(parents=True, exist_ok=True)
        for depth in {variant.depth for variant in self.variants if variant.start == "imagenet"}:
            imagenet_weights(depth, self.recipe.imagenet)

    def real_scans(self, manifest: Path) -> Scans:
        rows, numbers = read_manifest(manifest), slices_for(self.variants)
        model = load_model(Inference.model_validate({"device": self.device.type}))
        return Scans.of((real_sample(row, model, numbers) for row in track(rows, "Reading the scans")), numbers)

    def simulated_scans(self, label_maps: Sequence[Path], priors: Path, count: int) -> Scans:
        numbers, spm = slices_for(self.variants), read_priors(priors)
        tissue_net, rng = load_model(Inference(device="cpu")).tissue, np.random.default_rng(0)

        def samples() -> Iterator[Sample]:
            for index, path in enumerate(label_maps):
                endless = simulated_samples(
                    str(path), load_head(path, spm, self.out / "warps"), tissue_net, numbers, rng
                )
                yield from islice(endless, len(range(index, count, len(label_maps))))

        return Scans.of(track(samples(), "Simulating the scans", count), numbers)

    def study(self, scans: Scans, seeds: int) -> str:
        """Writes the tables and the plots, and returns the tables."""
        trials, epochs = [], self.recipe.epochs
        with Progress() as progress:
            for variant in self.variants:
                bar = progress.add_task(variant.name, total=seeds * epochs)
                for seed in range(seeds):
                    advance = partial(progress.advance, bar)
                    trials.append(run_trial(variant, seed, scans, self.recipe, self.device, self.out, advance))
                    progress.update(bar, completed=(seed + 1) * epochs)
        plot_study([trial for trial in trials if trial.seed == 0], self.out)
        size = f"{len(scans.people)} scans of {len(set(scans.people))} people; mean ± SD over {seeds} seeds."
        tables = f"{size}\n\n{variants_table(trials)}\n\n{effects_table(trials)}\n"
        (self.out / "study.md").write_text(tables, encoding="utf-8")
        return tables

    def for_the_node(self, scans: Scans) -> None:
        """Trains on every scan."""
        fill_out(self.out, ASSETS)
        with Progress() as progress:
            bar = progress.add_task(self.variants[0].name, total=self.recipe.epochs)
            network = fit(self.variants[0], scans, self.recipe, 0, self.device, partial(progress.advance, bar))
        network.cpu().save(self.out / CLASSIFIER)
