"""The commands that work on files."""

import sys
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

from appliance.config import Inference, load_config
from appliance.tracers import TRACERS, Tracer, tracer_named

INPUT = click.Path(exists=True, path_type=Path)
tracer_option = click.option(
    "--tracer", type=tracer_named, metavar="NAME", help=f"Where the header has none: {', '.join(TRACERS)}."
)
inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=INPUT)
uptake_option = click.option(
    "--uptake-min",
    type=click.FloatRange(0, 360),
    metavar="N",
    help="Where the header has none: the minutes from injection to the scan's start.",
)
models_option = click.option(
    "--models",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Use these networks in place of the packaged ones.",
)


@click.command()
@inputs_argument
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="Where results go.")
@tracer_option
@uptake_option
@click.option("--no-reports", is_flag=True, help="Write no PDF and no DICOM objects.")
@models_option
@click.option(
    "--config",
    "config_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Report as the node with these settings does.",
)
@click.option("--jobs", type=click.IntRange(min=1), help="Series at a time. The default is one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def process(
    inputs: tuple[Path, ...],
    out: Path,
    tracer: Tracer | None,
    uptake_min: float | None,
    no_reports: bool,
    models: Path | None,
    config_file: Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Analyse DICOM folders, searched recursively, NIfTI files, or the scans that a CSV manifest names.

    The same command skips the series that it has finished. Exits with 0 if every series was reported, and with 1 if
    any was not.
    """
    from appliance import cohort
    from appliance.cohort.pools import Children, Cluster
    from appliance.cohort.tasks import Options, find_tasks
    from appliance.scan import Given

    # pydicom's remarks on sloppy headers would quote them.
    warnings.filterwarnings("ignore", module="pydicom")
    options = Options(out.absolute(), Inference(), reports=not no_reports)
    if config_file:
        config = load_config(config_file)
        options = replace(options, inference=config.inference, settings=config.report, kinds=config.kinds)
    if models:
        options = replace(options, inference=options.inference.model_copy(update={"models": models}))
    all_reported = True
    with closing(Cluster(options, scheduler) if scheduler else Children(options, jobs)) as pool:
        tasks = find_tasks(inputs, Given(tracer=tracer.name if tracer else None, uptake_min=uptake_min))
        for number, (task, result) in enumerate(cohort.process(tasks, out, pool), start=1):
            numbers = f"{result.centiloid} CL, {result.amyloid_status}"
            line = f"{result.outcome}. {result.reason}" if result.reason else numbers
            click.echo(f"[{number}/{len(tasks)}] {click.format_filename(task.found.place)}: {line}")
            all_reported &= result.reason is None
    click.echo(f"Results: {click.format_filename(out / 'results.csv')}")
    sys.exit(0 if all_reported else 1)


@click.command()
@click.argument("source", metavar="INPUT", type=INPUT)
@click.argument("target", metavar="OUT.nii.gz", type=click.Path(dir_okay=False, path_type=Path))
def convert(source: Path, target: Path) -> None:
    """Write the volume that would be analysed, whatever the tracer or body part."""
    import nibabel as nib

    from appliance.scan import NoNumber
    from appliance.scp.files import find_one
    from appliance.scp.intake import read_volume
    from appliance.scp.nifti import SUFFIX

    if not SUFFIX.search(target.name):
        raise click.BadParameter("its name must end in .nii or .nii.gz.", param_hint="OUT")
    if target.exists() and target.samefile(source):
        raise click.BadParameter("it would overwrite INPUT.", param_hint="OUT")
    warnings.filterwarnings("ignore", module="pydicom")
    try:
        image = nib.Nifti1Image(*read_volume(find_one(source)))
    except (NoNumber, ValueError) as error:
        raise click.ClickException(str(error)) from error
    image.set_sform(image.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    target.parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, target)
