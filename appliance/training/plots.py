"""Plots of agreement."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from appliance.training.agreement import agreement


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
