"""The admin's commands on the jobs of a node."""

import getpass
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.node import config_option
from appliance.config import SetupError, load_config
from appliance.tracers import TRACERS, Tracer, tracer_named

if TYPE_CHECKING:
    from appliance.store import Store

TIME_FORMATS = [f"{day}%H:%M{seconds}" for day in ("", "%Y-%m-%d ", "%Y-%m-%dT") for seconds in ("", ":%S")]


@click.group()
def jobs() -> None:
    """See the node's jobs, and mend those whose header lacks something."""


@jobs.command("list")
@config_option
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
def list_jobs(config_file: Path, limit: int) -> None:
    """The latest jobs, newest first."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table("Job", "State", "Since", "Accession", "Series", "Held because", box=None)
    for job, state, changed_at, source, hold_reason in _open(config_file).jobs.latest(limit):
        cells = [str(job), state, f"{datetime.fromtimestamp(changed_at):%Y-%m-%d %H:%M}"]
        cells += [source.header.get("AccessionNumber", ""), source.header.get("SeriesNumber", ""), hold_reason or ""]
        table.add_row(*(Text("".join(filter(str.isprintable, cell))) for cell in cells))
    Console().print(table)


@jobs.command()
@click.argument("job", metavar="ID", type=click.IntRange(1, 2**62))
@config_option
@click.option("--tracer", type=tracer_named, metavar="NAME", help=f"One of {', '.join(TRACERS)}.")
@click.option(
    "--injected",
    type=click.DateTime(TIME_FORMATS),
    metavar="TIME",
    help="By the scanner's clock: 09:05, or 2026-03-02T09:05.",
)
def amend(job: int, config_file: Path, tracer: Tracer | None, injected: datetime | None) -> None:
    """Run a job again, with a tracer or an injection time that overrules its header. The report says so."""
    from appliance.scan import Amendment

    if not (tracer or injected):
        raise click.UsageError("Give --tracer, --injected or both.")
    # A time with no date is parsed as one in 1900.
    moment = injected.time() if injected and injected.year == 1900 else injected
    amendment = Amendment(tracer=tracer.name if tracer else None, injected=moment)
    try:
        again = _open(config_file).instances.amend(job, amendment, getpass.getuser(), time.time())
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="ID") from error
    click.echo(f"Job {job} runs again as job {again}. Its report will supersede the earlier one.")


def _open(config_file: Path) -> "Store":
    from appliance.store import LEDGER_NAME, Store

    directory = load_config(config_file).storage.directory
    if not (directory / LEDGER_NAME).exists():
        raise SetupError(f"No node has run on {directory} yet.")
    return Store(directory)
