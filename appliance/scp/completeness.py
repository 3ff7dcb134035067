"""Whether a series is all there, and so when its job starts."""

from collections.abc import Sequence

import numpy as np

from appliance.config import Listener
from appliance.store.instances import Instance, Origin

SAME_POSITION_MM = 0.1
# Rounded positions make real steps differ by a few percent. A missing slice doubles one.
STEP_TOLERANCE = 0.2
RESEND = "Send the whole series again."


def stacks(depths_mm: Sequence[float]) -> list[np.ndarray]:
    """The indices of the slices at each position, from the lowest position up."""
    order = np.argsort(depths_mm)
    return np.split(order, np.flatnonzero(np.diff(np.take(depths_mm, order)) > SAME_POSITION_MM) + 1)


def shortfall(count: int, declared: int | None) -> str | None:
    if declared and count < declared:
        return f"The series is incomplete: it has {count} of its {declared} images. {RESEND}"
    return None


def flaw(depths_mm: Sequence[float | None], declared: int | None) -> str | None:
    """Why these slices are not a whole series, or None if they are."""
    if reason := shortfall(len(depths_mm), declared):
        return reason
    known = [depth for depth in depths_mm if depth is not None]
    if len(known) < len(depths_mm):
        return "Some images have no position or orientation. Send the scanner's original reconstruction."
    positions = stacks(known)
    if len({len(stack) for stack in positions}) > 1:
        return f"Some slice positions come more often than others, so slices are doubled or missing. {RESEND}"
    if len(positions) < 2:
        return f"The series has a single slice position, which is not a volume. {RESEND}"
    steps = np.diff([known[stack[0]] for stack in positions])
    usual = np.median(steps)
    worst = steps[np.abs(steps - usual).argmax()]
    if abs(worst - usual) > STEP_TOLERANCE * usual:
        return f"Slices are missing: there is a gap of {worst:.1f} mm among steps of {usual:.1f} mm. {RESEND}"
    return None


def wait_s(instances: Sequence[Instance], settings: Listener) -> float:
    """How long after its last instance a job starts. One that is still incomplete by then gets a notice."""
    declared = max(instance.declared or 0 for instance in instances)
    depths_mm = [instance.depth_mm for instance in instances]
    if shortfall(len(instances), declared) if instances[0].multiframe else flaw(depths_mm, declared):
        return settings.incomplete_s
    # Halfway through a corrected resend, old and new slices together look like a whole series.
    origins = {instance.origin for instance in instances}
    resending = Origin.REPLACED in origins and len(origins) > 1
    return 0.0 if len(instances) == declared and not resending else settings.quiet_s
