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
        return mirrored(self.left)

    @property
    def both(self) -> tuple[int, ...]:
        return self.left + self.right


def mirrored(left: tuple[int, ...]) -> tuple[int, ...]:
    """The right side's labels."""
    return tuple(label + 1000 if label > 1000 else _SUBCORTICAL_RIGHT[label] for label in left)


PRIVATE_SCHEME = "99AMYNODE"
_SUBCORTICAL_RIGHT = {7: 46, 8: 47, 10: 49, 11: 50, 12: 51, 13: 52, 17: 53, 18: 54, 26: 58}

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
REPORTED = (
    *COMPOSITES,
    Region("occipital", "Occipital", ("31065004", "SCT", "Occipital lobe"), (1005, 1011, 1013, 1021), "#b39bff"),
    Region("striatum", "Striatum", ("31428008", "SCT", "Corpus striatum"), (11, 12, 26), "#9be564"),
)

# The Desikan-Killiany atlas's left side, by FreeSurfer's names. 1004 is the corpus callosum.
PARCELS = dict(zip((1001, 1002, 1003, *range(1005, 1036)), (
    "bankssts", "caudalanteriorcingulate", "caudalmiddlefrontal", "cuneus", "entorhinal", "fusiform",
    "inferiorparietal", "inferiortemporal", "isthmuscingulate", "lateraloccipital", "lateralorbitofrontal", "lingual",
    "medialorbitofrontal", "middletemporal", "parahippocampal", "paracentral", "parsopercularis", "parsorbitalis",
    "parstriangularis", "pericalcarine", "postcentral", "posteriorcingulate", "precentral", "precuneus",
    "rostralanteriorcingulate", "rostralmiddlefrontal", "superiorfrontal", "superiorparietal", "superiortemporal",
    "supramarginal", "frontalpole", "temporalpole", "transversetemporal", "insula",
), strict=True))
# fmt: on
CEREBELLAR_GREY = Region(
    "cerebellar_grey", "Cerebellar grey", ("25991003", "SCT", "Cerebellar cortex"), (8,), "#56b4e9"
)
CEREBELLAR_WHITE = (7, 46)
WHOLE_CEREBELLUM = Region("whole_cerebellum", "Whole cerebellum", ("113305005", "SCT", "Cerebellum"), (7, 8), "#56b4e9")
DEEP_GREY = (10, 11, 12, 13, 26, *mirrored((10, 11, 12, 13, 26)))
# ADNI's summary region is the global one without the inferior temporal gyrus.
ADNI_SUMMARY = tuple(label for label in COMPOSITES[0].both if label % 1000 != 9)

REGIONS = {region.name: region for region in (*REPORTED, CEREBELLAR_GREY, WHOLE_CEREBELLUM)}
# The global composite is the union of others, so it has no outline of its own.
OUTLINED = (*REPORTED[1:], CEREBELLAR_GREY)
