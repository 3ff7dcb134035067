"""The admin's commands on the jobs of a node."""

import getpass
import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import click

from appliance.cli.console import json_option, opened, print_fields, print_json, print_rows
from appliance.cli.node import config_option
from appliance.config import SetupError
from appliance.scan import Amendment
from appliance.store.jobs import State
from appliance.store.records import find_jobs, job_history
from appliance.tracers import TRACERS, Tracer, tracer_named

TIME_FORMATS = [f"{day}%H:%M{seconds}" for day in ("", "%Y-%m-%d ", "%Y-%m-%dT") for seconds in ("", ":%S")]


@click.group()
def jobs() -> None:
    """See the node's jobs, and act on one. Each action is recorded with your name."""


def job_command(function: Callable[..., None]) -> click.Command:
    job = click.argument("job", metavar="ID", type=click.IntRange(1, 2**62))
    return jobs.command()(job(config_option(json_option(function))))


@jobs.command("list")
@config_option
@json_option
@click.option("--accession", help="Only those with this accession number.")
@click.option("--state", type=click.Choice([state.value for state in State]), help="Only those in this state.")
@click.option("--limit", type=click.IntRange(1, 2**62), default=50, show_default=True)
def list_jobs(config_file: Path, as_json: bool, accession: str | None, state: State | None, limit: int) -> None:
    """The latest jobs, newest first."""
    with opened(config_file) as (_, store):
        found = find_jobs(store, limit, accession and accession.strip(), state)
    if as_json:
        print_json(found)
    elif found:
        print_rows(found)
    else:
        click.echo("There is no such job.")


@job_command
def show(job: int, config_file: Path, as_json: bool) -> None:
    """What happened to a job, when and why."""
    with opened(config_file) as (_, store):
        history = job_history(store, job)
    if history is None:
        raise SetupError(f"There is no job {job}.")
    if as_json:
        return print_json(history)
    tables = [history.pop("events"), history.pop("deliveries")]
    print_fields(history)
    for rows in filter(None, tables):
        click.echo()
        print_rows(rows)
    return None


@job_command
def retry(job: int, config_file: Path, as_json: bool) -> None:
    """Analyse a job's images again, with today's settings and networks."""
    with opened(config_file) as (_, store):
        again = store.repeats.rerun(job, _user(), time.time())
    _done(again, as_json, f"Job {job} runs again as job {again}. Its report will supersede the earlier one.")


@job_command
@click.option("--tracer", type=tracer_named, metavar="NAME", help=f"One of {', '.join(TRACERS)}.")
@click.option(
    "--injected",
    type=click.DateTime(TIME_FORMATS),
    metavar="TIME",
    help="By the scanner's clock: 09:05, or 2026-03-02T09:05.",
)
def amend(job: int, config_file: Path, as_json: bool, tracer: Tracer | None, injected: datetime | None) -> None:
    """Run a job again, with a tracer or an injection time that overrules its header. The report says so."""
    if not (tracer or injected):
        raise click.UsageError("Give --tracer, --injected or both.")
    # A time with no date is parsed as one in 1900.
    moment = injected.time() if injected and injected.year == 1900 else injected
    with opened(config_file) as (_, store):
        amendment = Amendment(tracer=tracer.name if tracer else None, injected=moment)
        again = store.repeats.rerun(job, _user(), time.time(), amendment)
    _done(again, as_json, f"Job {job} runs again as job {again}. Its report will supersede the earlier one.")


@job_command
@click.option("--to", "title", metavar="AE_TITLE", help="Only to this destination.")
def resend(job: int, config_file: Path, as_json: bool, title: str | None) -> None:
    """Send a job's objects again, unchanged."""
    with opened(config_file) as (config, store), store.ledger.transaction():
        titles = [each.ae_title for each in config.destinations]
        if title and title not in titles:
            raise click.BadParameter(f"the destinations are {', '.join(titles)}.", param_hint="--to")
        store.repeats.require_current(job)
        store.deliveries.resend(job, [title] if title else titles, f"sent again by {_user()}", time.time())
    _done(job, as_json, f"Job {job} will be sent again.")


@job_command
def withdraw(job: int, config_file: Path, as_json: bool) -> None:
    """Take back a misfiled report. The PACS gets a notice, and the result leaves the patient's plots."""
    with opened(config_file) as (_, store):
        notice = store.repeats.withdraw(job, _user(), time.time())
    _done(notice, as_json, f"Job {job} is withdrawn. Job {notice} sends the notice.")


def _user() -> str:
    return os.environ.get("SUDO_USER") or getpass.getuser()


def _done(job: int, as_json: bool, sentence: str) -> None:
    print_json({"job": job}) if as_json else click.echo(sentence)
