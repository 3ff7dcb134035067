"""What the admin's commands share: the way into the store, and their two forms of output."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.config import Config, SetupError, load_config

if TYPE_CHECKING:
    from appliance.store import Store

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextmanager
def opened(config_file: Path) -> Iterator[tuple[Config, Store]]:
    from appliance.admin.owner import as_owner_of
    from appliance.store import LEDGER_NAME, Store
    from appliance.store.repeats import NotPossible

    config = load_config(config_file)
    if not (config.storage.directory / LEDGER_NAME).exists():
        raise SetupError(f"No node has run on {config.storage.directory} yet.")
    try:
        with as_owner_of(config.storage.directory):
            yield config, Store(config.storage.directory)
    except NotPossible as error:
        raise SetupError(str(error)) from error


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_rows(rows: Iterable[Mapping[str, object]], headings: bool = True) -> None:
    """A table. Text from a header can hold neither markup nor a terminal's control codes."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=headings, pad_edge=False)
    for row in rows:
        for name in list(row)[len(table.columns) :]:
            table.add_column(name.replace("_", " ").capitalize(), overflow="fold")
        table.add_row(
            *(Text("".join(filter(str.isprintable, "" if cell is None else str(cell)))) for cell in row.values())
        )
    console = Console()
    Console(width=console.width if console.is_terminal else 1000).print(table)


def print_fields(fields: Mapping[str, object]) -> None:
    named = ({"name": name.replace("_", " ").capitalize(), "value": value} for name, value in fields.items())
    print_rows((row for row in named if row["value"] is not None), headings=False)
