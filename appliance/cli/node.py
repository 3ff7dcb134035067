"""The commands that run the services."""

import sys
from pathlib import Path

import click

from appliance.children import configure_logging
from appliance.config import load_config

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="/etc/amyloid-node/config.toml",
    show_default=True,
    help="The settings.",
)


@click.command()
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="demo-output", show_default=True)
def demo(out: Path) -> None:
    """Send a simulated scan through a node on this computer, and keep its report."""
    from appliance.demo.round_trip import run_demo

    click.echo("Simulating a florbetapir scan and sending it to a node on loopback...")
    centiloid, pdf = run_demo(out)
    click.echo(f"Centiloid of the simulated scan: {centiloid:.1f}\nReport: {pdf}")


@click.command()
@config_option
def run(config_file: Path) -> None:
    """Run the listener, inference and sender services, and restart any that ends."""
    from appliance.services import supervise

    configure_logging()
    sys.exit(supervise(load_config(config_file)))


@click.command()
@click.argument("service", type=click.Choice(["listener", "inference", "sender"]))
@config_option
def serve(service: str, config_file: Path) -> None:
    """Run one service."""
    from appliance import services

    configure_logging()
    services.serve(service, load_config(config_file))
