"""The tables of Reith's study: each variant's figures over the seeds, and the effect of each choice."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

import numpy as np
from scipy.stats import mannwhitneyu

from appliance.training.agreement import markdown_table
from appliance.training.study import Trial


def figures(trial: Trial) -> dict[str, float]:
    """One that the trial cannot give, such as a sensitivity with no positive scan, is NaN."""
    positive, called = trial.positive, trial.called_positive
    sensitivity, specificity = _share(called[positive]), _share(~called[~positive])
    pairs = positive.sum() * (~positive).sum()
    return {
        "RMSE": np.sqrt(np.mean((trial.scores - trial.suvrs) ** 2)) if trial.variant.task == "regression" else np.nan,
        "Accuracy": _share(called == positive),
        "Sensitivity": sensitivity,
        "Specificity": specificity,
        "PPV": _share(positive[called]),
        "NPV": _share(~positive[~called]),
        "AUC": mannwhitneyu(trial.scores[positive], trial.scores[~positive]).statistic / pairs if pairs else np.nan,
        "Youden": sensitivity + specificity - 1,
    }


def _share(hits: np.ndarray) -> float:
    return float(hits.mean()) if len(hits) else np.nan


def variants_table(trials: Sequence[Trial]) -> str:
    """Mean and SD over the seeds. Each variant's trials must lie together."""
    rows = []
    for variant, group in groupby(trials, key=lambda trial: trial.variant):
        columns = np.array([list(figures(trial).values()) for trial in group]).T
        rows.append([*asdict(variant).values(), *(_mean_and_sd(column[~np.isnan(column)]) for column in columns)])
    return markdown_table(["Depth", "Slices", "Start", "Task", *figures(trials[0])], rows)


def _mean_and_sd(values: np.ndarray) -> str:
    if not len(values):
        return ""
    return f"{values.mean():.3f}" + (f" ± {values.std(ddof=1):.3f}" if len(values) > 1 else "")


def effects_table(trials: Sequence[Trial]) -> str:
    """A linear mixed model: the choices are fixed effects, and the seed, which sets the split, is a random one."""
    from pandas import DataFrame
    from statsmodels.formula.api import mixedlm

    every = DataFrame([asdict(trial.variant) | {"seed": trial.seed} | figures(trial) for trial in trials])
    rows = []
    for figure in ("RMSE", "Accuracy"):
        data = every.dropna(subset=figure)
        choices = [name for name in asdict(trials[0].variant) if data[name].nunique() > 1]
        if not choices or data["seed"].nunique() < 2 or data.groupby(choices)[figure].std().max() == 0:
            continue
        with warnings.catch_warnings():
            # It warns whenever the seeds' variance comes out near zero, which does no harm to the fixed effects.
            warnings.simplefilter("ignore")
            formula = f"{figure} ~ {' + '.join(f'C({name})' for name in choices)}"
            fitted = mixedlm(formula, data, groups=data["seed"]).fit(method="powell")
        for name in choices:
            base, *others = sorted(data[name].unique())
            for level in others:
                term = f"C({name})[T.{level}]"
                effect = f"{fitted.params[term]:+.3f} ± {fitted.bse[term]:.3f}"
                rows.append([figure, f"{name}: {level} against {base}", effect, f"{fitted.pvalues[term]:.2g}"])
    if not rows:
        return "A comparison needs two variants, and two seeds whose figures differ."
    return markdown_table(["Figure", "Choice", "Effect ± SE", "p"], rows)
