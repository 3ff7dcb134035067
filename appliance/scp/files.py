"""Finds the PET series in files and folders."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from appliance.scan import Refused
from appliance.scp.dicom import DicomSeries
from appliance.scp.headers import is_pet_image
from appliance.scp.nifti import SUFFIX, NiftiSeries
from appliance.scp.series import Series

LAST_TAG_NEEDED = int(Tag("SeriesType"))


@dataclass(frozen=True)
class Found:
    """One series on disk. Nothing of it is held in memory until it is opened."""

    place: Path
    """The NIfTI file, or the folder with the series' files."""
    series_uid: str = ""
    files: tuple[Path, ...] = ()

    def open(self) -> Series:
        return DicomSeries(self.files) if self.files else NiftiSeries(self.place)


def find_series(path: Path) -> list[Found]:
    """A NIfTI file, or each DICOM PET series under a path. Raises Refused if there is none."""
    if path.is_file() and SUFFIX.search(path.name):
        return [Found(path)]
    if path.is_file() and path.name.upper() == "DICOMDIR":
        path = path.parent
    by_series: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for file in _walk(path):
        if header := _pet_header(file):
            by_series[str(header.SeriesInstanceUID)].append((str(header.SOPInstanceUID), file))
    if not by_series:
        raise Refused(f"No PET series was found in {path}. Give a folder of DICOM files, or a NIfTI file.")
    return [
        Found(Path(os.path.commonpath([file.parent for file in files])), series_uid, files)
        for series_uid, instances in by_series.items()
        for files in _copies(instances)
    ]


def find_one(path: Path) -> Series:
    """The only series under a path."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    found = find_series(path)
    if len(found) > 1:
        raise ValueError(f"{path} holds {len(found)} PET series. Give a folder with one, or use `process`.")
    return found[0].open()


def _walk(path: Path) -> Iterator[Path]:
    """The files under a path. Links are followed, since cohorts are often laid out with them, but never twice."""
    if path.is_file():
        yield path
    seen = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        yield from (file for name in sorted(names) if (file := Path(folder, name)).is_file())


def _pet_header(file: Path) -> Dataset | None:
    """A file that cannot be read is passed over. If it was a slice, its series is found to be incomplete."""
    try:
        with file.open("rb") as stream:
            header = read_partial(stream, stop_when=lambda tag, *_: int(tag) > LAST_TAG_NEEDED)
        return header if is_pet_image(header) and header.SeriesInstanceUID and header.SOPInstanceUID else None
    except Exception:  # pydicom raises many kinds on damaged input.
        return None


def _copies(instances: Sequence[tuple[str, Path]]) -> list[tuple[Path, ...]]:
    """One series may be spread over folders. But where folders repeat its instances, each holds a copy."""
    by_folder: dict[Path, dict[str, list[Path]]] = defaultdict(dict)
    for uid, file in instances:
        same_uid = by_folder[file.parent].setdefault(uid, [])
        if not any(filecmp.cmp(file, other, shallow=False) for other in same_uid):
            same_uid.append(file)
    folders = [tuple(file for files in folder.values() for file in files) for folder in by_folder.values()]
    repeated = sum(map(len, by_folder.values())) > len({uid for uid, _ in instances})
    return folders if repeated else [tuple(file for folder in folders for file in folder)]
