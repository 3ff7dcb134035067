"""Plots of agreement, and of the slice network's study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from appliance.training.agreement import agreement
from appliance.training.study import Trial


def plot_agreement(series: Mapping[str, tuple[Sequence[float], Sequence[float]]], path: Path) -> None:
    """For each label's reference and measured values: a scatter plot, and a Bland-Altman plot beside it."""
    figure = Figure(figsize=(9, 3.8 * len(series)), layout="constrained")
    rows = figure.subplots(len(series), 2, squeeze=False)
    for (scatter, differences), (label, values) in zip(rows, series.items(), strict=True):
        reference, measured = np.array(values)
        scatter.plot(reference, measured, "o", markersize=4, alpha=0.6)
        scatter.axline((reference.mean(), reference.mean()), slope=1, color="grey", linewidth=0.8, label="identity")
        differences.plot((reference + measured) / 2, measured - reference, "o", markersize=4, alpha=0.6)
        differences.axhline(0, color="grey", linewidth=0.8)
        if found := agreement(*values):
            fit = f"slope {found.slope:.3f}, R² {found.r_squared:.3f}"
            scatter.axline(
                (reference.mean(), measured.mean()), slope=found.slope, color="black", linestyle="--", label=fit
            )
            for level, style in zip((found.bias, *found.limits), ("--", ":", ":"), strict=True):
                differences.axhline(level, color="black", linestyle=style)
        scatter.set(title=label, xlabel="Reference", ylabel="Amyloid Node")
        differences.set(title="Bias and 95% limits", xlabel="Mean of the two", ylabel="Amyloid Node less reference")
        scatter.legend(loc="upper left")
    figure.savefig(path, dpi=90)


def plot_study(trials: Sequence[Trial], out: Path) -> None:
    """Writes roc.png, and for each trial a row of saliency.png and, for a regression, of predicted.png."""
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for trial in trials:
        ranked = trial.positive[np.argsort(-trial.scores)]
        false, true = (np.append(0, hits.cumsum()) / max(1, hits.sum()) for hits in (~ranked, ranked))
        axes.plot(false, true, label=trial.variant.name)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
    figure.legend(loc="outside right center", fontsize="x-small")
    figure.savefig(out / "roc.png", dpi=90)

    figure = Figure(figsize=(8, 2.3 * len(trials)), layout="constrained")
    for row, trial in zip(figure.subplots(len(trials), 4, squeeze=False), trials, strict=True):
        for (left, right), image, heat in zip(row.reshape(2, 2), trial.examples, trial.saliency, strict=True):
            left.imshow(image.T, "grey", origin="lower", vmin=0, vmax=3)
            right.imshow(heat.T, "magma", origin="lower", vmax=np.quantile(heat, 0.995))
            left.set_axis_off()
            right.set_axis_off()
        row[0].set_title(f"{trial.variant.name}: the lowest and the highest SUVR", loc="left", size=9).set_in_layout(
            False
        )
        row[2].set_title(" ")
    figure.savefig(out / "saliency.png", dpi=90)

    if regressions := [trial for trial in trials if trial.variant.task == "regression"]:
        pairs = {trial.variant.name: (trial.suvrs.tolist(), trial.scores.tolist()) for trial in regressions}
        plot_agreement(pairs, out / "predicted.png")
