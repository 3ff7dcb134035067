"""One run of `train normalizer`: its lessons in order, each with a progress bar."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from rich.progress import Progress

from appliance.config import Inference, SetupError
from appliance.inference.model import CLASSIFIER, load_model, own_or_packaged
from appliance.inference.networks import Network, WarpNet
from appliance.inference.template import ASSETS
from appliance.manifest import read_manifest
from appliance.training import loop
from appliance.training.grey import GreyLesson
from appliance.training.heads import load_head
from appliance.training.lessons import Lesson, PoseLesson, TissueLesson, WarpLesson
from appliance.training.pairs import PairedLesson, read_pair
from appliance.training.unified import read_priors

LESSONS: dict[str, type[Lesson]] = {
    each.network.name: each for each in (PoseLesson, TissueLesson, WarpLesson, GreyLesson)
}


@dataclass(frozen=True)
class Run:
    out: Path
    start: Path | None
    """The folder of the networks to start from. None is from scratch."""
    steps: int | None
    device: torch.device
    seed: int

    def on_label_maps(self, label_maps: Sequence[Path], priors: Path, networks: Sequence[str]) -> None:
        fill_out(self.out, self.start or ASSETS)
        spm = read_priors(priors)
        with Progress() as progress:
            paths = progress.track(label_maps, description="Registering the heads")
            heads = [load_head(path, spm, self.out / "warps") for path in paths]
        for name, lesson in LESSONS.items():
            if not networks or name in networks:
                folder = self.start and own_or_packaged(lesson.network.path(self.start)).parent
                self._train(lesson(heads, self.out, self.device), lesson.network.load(folder) if folder else None)

    def on_pairs(self, manifest: Path) -> None:
        """Pairs teach the anatomical warp only. From scratch too, the standard warp stays the packaged one."""
        rows = read_manifest(manifest)
        fill_out(self.out, self.start or ASSETS)
        model = load_model(Inference(device="cpu", models=self.start))
        with Progress() as progress:
            pairs = [read_pair(row, model) for row in progress.track(rows, description="Reading the pairs")]
        network = WarpNet.load(self.start or ASSETS)
        if not self.start:
            torch.manual_seed(self.seed)
            network.anatomical = WarpNet(**network.settings).anatomical
        self._train(PairedLesson(pairs, self.out, self.device), network)

    def _train(self, lesson: Lesson, network: Network | None) -> None:
        name, total = lesson.network.name, self.steps or lesson.steps
        rate = loop.FINE_TUNING_RATE if self.start else loop.LEARNING_RATE
        with Progress() as progress:
            bar = progress.add_task(name, total=total)
            for step, losses in loop.train(lesson, self.out, total, self.seed, network, rate):
                progress.update(bar, completed=step, description=f"{name}, loss {sum(losses.values()):6.3f}")


def fill_out(out: Path, source: Path) -> None:
    """Copy in the networks that `out` lacks, so that the node can load it whichever are trained."""
    if out.resolve() in (source.resolve(), ASSETS.resolve()):
        raise SetupError(f"Training would overwrite the networks in {out}. Give --out a folder of its own.")
    load_model(Inference(device="cpu", models=source))
    out.mkdir(parents=True, exist_ok=True)
    for name in (*(lesson.network.path(out).name for lesson in LESSONS.values()), CLASSIFIER):
        if not (out / name).exists():
            shutil.copyfile(own_or_packaged(source / name), out / name)
