"""Centiloid and regional SUVR from amyloid brain PET, without MRI."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from appliance.pipeline import quantify

__all__ = ["quantify"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the services and --help start without torch.
    if name == "quantify":
        from appliance.pipeline import quantify

        return quantify
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
