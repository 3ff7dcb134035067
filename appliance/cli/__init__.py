"""The `amyloid-node` command. Each subcommand imports what it needs when it runs, so that --help is instant."""

import click

from appliance.cli.evaluation import evaluate
from appliance.cli.health import check, status
from appliance.cli.jobs import jobs
from appliance.cli.node import demo, run, serve
from appliance.cli.normals import normals
from appliance.cli.scans import convert, process
from appliance.cli.training import train
from appliance.config import SetupError
from appliance.version import VERSION


class WrongCall(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (SetupError, OSError) as error:
            raise WrongCall(str(error)) from error


@click.group(cls=Commands, commands=[demo, run, serve, process, convert, check, status, jobs, normals, train, evaluate])
@click.version_option(VERSION, prog_name="amyloid-node")
def main() -> None:
    """Centiloid and regional SUVR from amyloid brain PET, without MRI. Not a cleared medical device."""
