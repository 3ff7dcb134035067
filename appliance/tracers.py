"""The one table of tracers: how headers name each, when it is scanned, and its Centiloid equation."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Isotope(Enum):
    """The value is the half-life in seconds."""

    F18 = 6586.2
    C11 = 1223.4


@dataclass(frozen=True)
class Substance:
    """Something that a PET header can name."""

    label: str
    spellings: str
    """A regular expression, matched as a whole word and without regard to case."""
    codes: tuple[tuple[str, str], ...]
    """Pairs of coding scheme and code value."""

    def named_in(self, text: str) -> bool:
        return bool(re.search(rf"(?<![a-z])(?:18F|11C)?(?:{self.spellings})(?![a-z])", text, re.IGNORECASE))


@dataclass(frozen=True)
class Tracer(Substance):
    isotope: Isotope
    slope: float
    intercept: float
    citation: str
    window_min: tuple[int, int]
    """When, after injection, the scans behind the equation were made."""
    mid_time_min: tuple[int, int]
    """Where the middle of a scan must lie for the equation to be used."""
    display: Literal["grey", "inverted grey", "rainbow"] = "grey"
    """What its label prescribes for the visual read. Rainbow has the pons at 90%."""
    adni_cutoff: float | None = None
    """ADNI calls a scan positive above this summary SUVR."""

    @property
    def name(self) -> str:
        return self.label.lower()

    def centiloid(self, suvr: float) -> float:
        """From the standard Centiloid SUVR, and from no other."""
        return self.slope * suvr + self.intercept


# fmt: off
TRACERS = {tracer.name: tracer for tracer in (
    Tracer("Florbetapir", r"florbetapir|amyvid|av[-_ ]?45(?!\d)", (("SCT", "456995000"), ("SRT", "C-E0269")),
           Isotope.F18, 175.2, -182.2, "Navitsky 2018", (50, 60), (45, 70), "inverted grey", adni_cutoff=1.11),
    Tracer("Florbetaben", "florbetaben|neuraceq|fbb", (("SCT", "712736002"), ("SRT", "C-D6858"), ("DCM", "126501")),
           Isotope.F18, 153.4, -154.9, "Rowe 2017", (90, 110), (85, 115), adni_cutoff=1.08),
    Tracer("Flutemetamol", "flutemetamol|vizamyl|flute|fmm|ah[-_ ]?110690", (("SCT", "456997008"), ("SRT", "C-E0267")),
           Isotope.F18, 121.42, -121.16, "Battle 2018", (90, 110), (85, 115), "rainbow"),
    Tracer("PiB", "pib|pittsburgh compound[-_ ]b", (("DCM", "126500"),),
           Isotope.C11, 93.75, -94.64, "Klunk 2015", (50, 70), (50, 70)),
    Tracer("NAV4694", "(?:nav|azd)[-_ ]?4694|flutafuranol", (),
           Isotope.F18, 85.2, -87.6, "Rowe 2016", (50, 70), (50, 70)),
)}

NOT_AMYLOID = (
    Substance("FDG", "fdg|flu(?:oro)?deoxyglucose", (("SCT", "35321007"), ("SRT", "C-B1031"), ("SRT", "Y-X1743"))),
    Substance("a tau tracer", "flortaucipir|tauvid|av[-_ ]?1451|t807|mk[-_ ]?6240|pi[-_ ]?2620|ro[-_ ]?948",
              (("SCT", "879808000"), ("DCM", "126502"), ("DCM", "126757"), ("UMLS", "C4506764"), ("UMLS", "C5433257"))),
    Substance("PSMA", "psma", ()),
    Substance("FDOPA", "f?dopa|fluorodopa", ()),
    Substance("FET", "fet|fluoroethyltyrosine", ()),
)
# fmt: on

SUBSTANCES = (*TRACERS.values(), *NOT_AMYLOID)


def tracer_named(name: str) -> Tracer:
    """The amyloid tracer with this name, in any usual spelling."""
    found = [substance for substance in SUBSTANCES if substance.named_in(name)]
    if len(found) != 1 or not isinstance(found[0], Tracer):
        raise ValueError(f'"{name}" is not one of the amyloid tracers: {", ".join(TRACERS)}.')
    return found[0]
