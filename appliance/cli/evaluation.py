"""The command that compares the node's numbers with reference values."""

import sys
from pathlib import Path

import click

from appliance.cli.scans import models_option, tracer_option
from appliance.config import Inference
from appliance.tracers import Tracer


@click.command()
@click.argument("manifest", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="evaluation", show_default=True)
@tracer_option
@models_option
def evaluate(manifest: Path, out: Path, tracer: Tracer | None, models: Path | None) -> None:
    """Analyse the scans in MANIFEST, and compare the numbers with its reference values.

    MANIFEST is a CSV file with the columns input, tracer, and suvr or centiloid. Exits with 1 if any scan
    got no Centiloid.
    """
    from rich.console import Console
    from rich.progress import Progress

    from appliance.inference.model import load_model
    from appliance.pipeline import analyse_one
    from appliance.training import evaluation
    from appliance.training.plots import plot_agreement

    cases = evaluation.read_cases(manifest, tracer.name if tracer else None)
    if (out / "scans.csv").resolve() == manifest.resolve():
        raise click.BadParameter("its scans.csv would overwrite MANIFEST.", param_hint="--out")
    model, comparisons = load_model(Inference(models=models)), []
    out.mkdir(parents=True, exist_ok=True)
    with Progress(console=Console(stderr=True)) as progress:
        for case in progress.track(cases, description="Analysing"):
            try:
                result = analyse_one(case.path, case.given, model)
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint="MANIFEST") from error
            comparisons.append(evaluation.Comparison(case, result.model_copy(update={"arrays": {}, "source": None})))

    evaluation.write_scans(comparisons, out / "scans.csv")
    (out / "summary.md").write_text(summary := evaluation.summary(comparisons), encoding="utf-8")
    series = {label: evaluation.series_of(comparisons, measure) for measure, label in evaluation.MEASURES.items()}
    (out / "agreement.png").unlink(missing_ok=True)
    if series := {label: values for label, values in series.items() if values[0]}:
        plot_agreement(series, out / "agreement.png")
    click.echo(f"{summary}\nTable, plots and each scan's numbers: {click.format_filename(out)}")
    sys.exit(any(each.result.centiloid is None for each in comparisons))
