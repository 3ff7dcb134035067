"""Writes docs/validation.md: `python -m benchmarks.validation --dccc PROGRAM --work DIR`."""

from pathlib import Path
from string import Template

import click
import numpy as np

from appliance.config import Inference
from appliance.inference.model import load_model
from appliance.training.agreement import agreement
from appliance.training.plots import plot_agreement
from benchmarks import heads, real, simulated
from tests.support.data import ROOT, SHARED, make_cases

PAGE = Template(Path(__file__).with_name("validation.template.md").read_text(encoding="utf-8"))
REPEATS = 5


@click.command()
@click.option("--dccc", type=click.Path(exists=True, resolve_path=True, path_type=Path), required=True)
@click.option("--work", type=click.Path(path_type=Path), required=True, help="Keeps the cases and DCCC's answers.")
@click.option("--seed", type=int, required=True, help="Use one that nothing has been tuned to.")
def main(dccc: Path, work: Path, seed: int) -> None:
    folders = {kind: work / f"{kind}-{seed}" for kind in ("routine", "hard")}
    for kind, folder in folders.items():
        if not folder.exists():
            make_cases(folder.with_suffix(".partial"), seed, kind, REPEATS).rename(folder)
    cases, rng = real.measure(folders, dccc), np.random.default_rng(seed)
    parts = {
        "seed": seed,
        "model": load_model(Inference()).version,
        "accuracy": real.accuracy(cases),
        "repeatability": real.repeatability(cases),
        "coverage": real.coverage(cases),
        "second_real": real.second_reader(cases),
        "spoiling": real.spoiling(cases, rng, rounds=2),
    }

    parcelled, atrophic = (
        [heads.load_person(SHARED / f"data/anatomy/{name}.nii.gz") for name in names]
        for names in (heads.WITH_PARCELS, heads.LARGE_VENTRICLES)
    )
    # A stream of their own, so that a change to the spoiling leaves these scans as they are.
    rng = np.random.default_rng([seed, 1])
    scans = {
        "Six with parcels of their own": [heads.draw(person, rng) for person in parcelled * 24],
        "Two with large ventricles": [heads.draw(person, rng) for person in atrophic * 12],
        "All eight, with an infarct": [
            simulated.with_infarct(heads.draw(each, rng), rng) for each in (parcelled + atrophic) * 3
        ],
    }
    groups = {name: simulated.compare(group) for name, group in scans.items()}
    own_parcels, large_ventricles, _ = (group.pairs for group in groups.values())
    shrunk = [simulated.shrinkage(scan) for scan in scans["All eight, with an infarct"]]
    parts |= {
        "regions": simulated.regional_table(own_parcels),
        "groups": simulated.global_table(groups),
        "r_squared": f"{agreement(*own_parcels['global']).r_squared:.4f}",
        "second_simulated": simulated.readers_table([own_parcels, large_ventricles]),
        "shrinkage": f"{np.mean(shrunk):.1%} on average, and {max(shrunk):.1%} at most",
        "others": simulated.other_tracers(parcelled + atrophic, rng, each_kind=34),
    }

    reported = [case for case in cases if case["suvr"] and case["suvrs"][real.OURS]]
    centiloids = [float(case["centiloid"]) for case in reported], [real.centiloid(case, real.OURS) for case in reported]
    plots = {"Centiloid: real scans of 5 people": centiloids, "Global SUVR: simulated, 6 heads": own_parcels["global"]}
    plot_agreement(plots, ROOT / "docs/images/agreement.png")
    (ROOT / "docs/validation.md").write_text(PAGE.substitute(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
