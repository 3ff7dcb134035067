"""The one table of regions: their FreeSurfer labels, their DICOM codes and their colours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    name: str
    label: str
    code: tuple[str, str, str]
    """Value, scheme and meaning."""
    left: tuple[int, ...]
    colour: str

    @property
    def right(self) -> tuple[int, ...]:
        return tuple(label + 1000 if label > 1000 else _SUBCORTICAL_RIGHT[label] for label in self.left)


PRIVATE_SCHEME = "99AMYNODE"
_SUBCORTICAL_RIGHT = {2: 41, 7: 46, 8: 47, 17: 53, 18: 54}

_FRONTAL = (1003, 1012, 1014, 1018, 1019, 1020, 1027, 1028, 1032)
_PRECUNEUS = (1010, 1023, 1025)
_PARIETAL = (1008, 1029, 1031)
_TEMPORAL = (1009, 1015, 1030)
_ANTERIOR_CINGULATE = (1002, 1026)

# fmt: off
# The composites of Kang et al., J Nucl Med 2023;64:659. The choice of labels is this project's.
COMPOSITES = (
    Region("global", "Global cortex", ("40146001", "SCT", "Cerebral cortex"),
           _FRONTAL + _PRECUNEUS + _PARIETAL + _TEMPORAL + _ANTERIOR_CINGULATE, "#ffffff"),
    Region("frontal", "Frontal", ("83251001", "SCT", "Frontal lobe"), _FRONTAL, "#e69f00"),
    Region("cingulate_precuneus", "Posterior cingulate-precuneus",
           ("PCC-PRECUNEUS", PRIVATE_SCHEME, "Posterior cingulate and precuneus"), _PRECUNEUS, "#f0e442"),
    Region("lateral_parietal", "Lateral parietal", ("16630005", "SCT", "Parietal lobe"), _PARIETAL, "#00c08b"),
    Region("lateral_temporal", "Lateral temporal",
           ("LAT-TEMPORAL", PRIVATE_SCHEME, "Lateral temporal cortex"), _TEMPORAL, "#e57fc0"),
    Region("medial_temporal", "Medial temporal",
           ("MED-TEMPORAL", PRIVATE_SCHEME, "Medial temporal lobe"), (1006, 1016, 17, 18), "#ff5a36"),
)
# fmt: on
CEREBELLAR_GREY = Region(
    "cerebellar_grey", "Cerebellar grey", ("25991003", "SCT", "Cerebellar cortex"), (8,), "#56b4e9"
)

REGIONS = {region.name: region for region in (*COMPOSITES, CEREBELLAR_GREY)}
