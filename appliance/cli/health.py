"""The commands that say whether a node is in order."""

import sys
import time
from dataclasses import asdict
from pathlib import Path

import click

from appliance.cli.console import json_option, opened, print_fields, print_json, print_rows
from appliance.cli.node import config_option
from appliance.config import load_config


@click.command()
@config_option
@json_option
def check(config_file: Path, as_json: bool) -> None:
    """Try the settings, disk, networks, certificates and destinations. Exits with 1 if any fails."""
    config = load_config(config_file)
    from appliance.admin.check import Verdict, run_checks

    verdicts = [Verdict("settings", True, str(config_file)), *run_checks(config)]
    if as_json:
        print_json([asdict(each) for each in verdicts])
    else:
        print_rows(({"": "ok" if v.passed else "FAILED", "name": v.name, "detail": v.detail} for v in verdicts), False)
    sys.exit(0 if all(each.passed for each in verdicts) else 1)


@click.command()
@config_option
@json_option
def status(config_file: Path, as_json: bool) -> None:
    """The services, the queue, the destinations and the disk."""
    from appliance.store.overview import overview

    with opened(config_file) as (config, store):
        now = overview(store, config, time.time())
    if as_json:
        return print_json(now.model_dump())

    def counts(counted: dict[str, int]) -> str:
        return ", ".join(f"{count} {name}" for name, count in counted.items() if count) or "none"

    click.echo("\n".join(now.problems or ["The node is healthy."]) + "\n")
    fields = {
        "services": ", ".join(f"{name} {'running' if up else 'stopped'}" for name, up in now.services.items()),
        "device": now.device,
        "free_disk": f"{now.free_bytes / 1e9:.1f} GB",
        "jobs": counts(now.jobs),
        "longest_wait": f"{now.oldest_waiting_s:.0f} s",
        "outcomes": counts(now.outcomes),
        "mean_times": ", ".join(f"{name} in {s.seconds / s.count:.2f} s" for name, s in now.stages.items()) or None,
    }
    print_fields(fields)
    click.echo()
    return print_rows({"destination": title} | queue.model_dump() for title, queue in now.destinations.items())
