"""Manifests: CSV files with a row for each scan, whose paths are relative to the file."""

import csv
import io
import math
import re
import unicodedata
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from appliance.config import SetupError
from appliance.scan import Given
from appliance.tracers import tracer_named

LONGEST_UPTAKE_MIN = 360


@dataclass(frozen=True)
class Row:
    manifest: Path
    line: int
    cells: dict[str, str]
    """By their headings, in lower case and with _ between words."""

    def fault(self, what: str) -> SetupError:
        return SetupError(f"{self.manifest}, line {self.line}: {what}")

    def path(self, column: str) -> Path:
        """A NIfTI file may be named without its suffix."""
        if not (name := self.cells.get(column, "").replace("\\", "/")):
            raise self.fault(f'the column "{column}" is missing or empty.')
        spellings = name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
        for spelling, suffix in product(spellings, ("", ".nii.gz", ".nii")):
            if (path := self.manifest.parent / f"{spelling}{suffix}").exists():
                return path
        raise self.fault(f"{self.manifest.parent / name} does not exist.")

    def number(self, column: str) -> float | None:
        """No value here reaches a thousand, so a comma can only be a decimal one."""
        if not (text := self.cells.get(column, "")):
            return None
        try:
            number = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            number = math.nan
        if not abs(number) < 1000:
            raise self.fault(
                f'"{text}" in the column "{column}" is not a number below 1000. Leave it empty if unknown.'
            )
        return number

    def given(self, otherwise: Given) -> Given:
        """The row's tracer and uptake time, where it has them."""
        # Passed over in silence, a column like these could give a Centiloid to a scan that should have none.
        for word, column in (("tracer", "tracer"), ("uptake", "uptake_min")):
            if column not in self.cells and (near := [heading for heading in self.cells if word in heading]):
                raise self.fault(f'the column "{near[0]}" would not be read. Name it "{column}", or remove it.')
        uptake_min = self.number("uptake_min")
        if uptake_min is not None and not 0 <= uptake_min <= LONGEST_UPTAKE_MIN:
            raise self.fault(f'"uptake_min" must be from 0 to {LONGEST_UPTAKE_MIN}.')
        try:
            tracer = tracer_named(name).name if (name := self.cells.get("tracer")) else otherwise.tracer
        except ValueError as error:
            raise self.fault(str(error)) from error
        return Given(tracer=tracer, uptake_min=otherwise.uptake_min if uptake_min is None else uptake_min)


def read_manifest(path: Path) -> list[Row]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SetupError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    # A spreadsheet saves with semicolons in much of the world.
    reader = csv.reader(
        io.StringIO(text), delimiter=max(",;\t", key=text.lstrip().partition("\n")[0].count), skipinitialspace=True
    )
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise SetupError(f"{path}, line {reader.line_num}: {error}") from error
    if len(lines) < 2:
        raise SetupError(f"{path} needs a line of headings, and then a line for each scan.")
    headings = [re.sub(r"[\W_]+", "_", heading.lower()).strip("_") for heading in lines[0][1]]
    if twice := {heading for heading in headings if heading and headings.count(heading) > 1}:
        raise SetupError(f'{path} has the column "{twice.pop()}" twice.')
    rows = []
    for line, cells in lines[1:]:
        rows.append(Row(path, line, dict(zip(headings, cells, strict=False))))
        if any(cells[len(headings) :]):
            raise rows[-1].fault("it has more cells than there are headings.")
    return rows
