"""The command that makes a database for z-scores."""

import warnings
from contextlib import closing
from pathlib import Path

import click

from appliance.cli.scans import inputs_argument, models_option, uptake_option
from appliance.config import Inference
from appliance.tracers import TRACERS, Tracer, tracer_named


@click.group()
def normals() -> None:
    """Make a database of this site's own negative scans, for regional z-scores."""


@normals.command()
@inputs_argument
@click.option("--tracer", type=tracer_named, metavar="NAME", required=True, help=f"One of {', '.join(TRACERS)}.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The JSON file to write.")
@click.option("--name", help="What reports call the database. The default is the file's name.")
@uptake_option
@models_option
def build(
    inputs: tuple[Path, ...], tracer: Tracer, out: Path, name: str | None, uptake_min: float | None, models: Path | None
) -> None:
    """Analyse DICOM folders or NIfTI files, and keep the negative scans of 20 people or more."""
    from appliance import cohort
    from appliance.cohort.pools import Children
    from appliance.cohort.tasks import Options, find_tasks
    from appliance.normals import build_normals, unfit
    from appliance.result import Result
    from appliance.scan import Given

    name = (name or out.stem).strip()
    if not 0 < len(name) <= 64:
        raise click.BadParameter("it has 1 to 64 characters.", param_hint="--name")
    out.parent.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", module="pydicom")
    taken: list[Result] = []
    with closing(Children(Options(None, Inference(models=models)))) as pool:
        tasks = find_tasks(inputs, Given(tracer=tracer.name, uptake_min=uptake_min))
        for task, result in cohort.analyse_all(tasks, pool):
            why = unfit(result, tracer.name, taken)
            line = f"left out. {why}" if why else f"{result.centiloid} CL"
            click.echo(f"{click.format_filename(task.found.place)}: {line}")
            if not why:
                taken.append(result)
    try:
        database = build_normals(name, tracer.name, taken)
    except ValueError as error:
        raise click.ClickException(str(error)) from error
    out.write_text(database.model_dump_json(indent=2), encoding="utf-8")
    click.echo(f"{len(taken)} people. Add {click.format_filename(out)} to report.normals in the settings.")
