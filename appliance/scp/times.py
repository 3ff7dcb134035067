"""The moments of acquisition and injection in a DICOM header.

FrameReferenceTime and SeriesTime mean different things to different vendors, so neither is used.
"""

from datetime import UTC, date, datetime, time, timedelta

from pydicom import Dataset
from pydicom.valuerep import DA, DT, TM

from appliance.scp.headers import text
from appliance.scp.tracer import drug_of

DAY = timedelta(days=1)
SAME_MOMENT = timedelta(minutes=2)


def acquired_at(header: Dataset) -> datetime | None:
    day = text(header, "AcquisitionDate") or text(header, "SeriesDate") or text(header, "StudyDate")
    try:
        clock = TM(text(header, "AcquisitionTime"))
        return datetime.combine(DA(day) or date(2000, 1, 1), clock) if clock else None
    except ValueError:
        return None


def dated(moment: datetime | time, acquired: datetime) -> datetime:
    """A time with no date gets the day that puts it nearest to the scan, which may be across midnight."""
    if isinstance(moment, datetime):
        return moment
    same_day = datetime.combine(acquired.date(), moment)
    return same_day + DAY * round((acquired - same_day) / DAY)


def injected_at(header: Dataset, acquired: datetime) -> datetime | None:
    """None when the header has no injection time, or two that disagree."""
    drug = drug_of(header)
    stamp = text(drug, "RadiopharmaceuticalStartDateTime")
    moments = []
    try:
        # A date with no hour and minute says nothing about uptake.
        if stamp[:12].isdigit() and len(stamp) >= 12:
            moment: datetime = DT(stamp)
            if moment.tzinfo and (zone := text(header, "TimezoneOffsetFromUTC")):
                moment = moment.astimezone(UTC).astimezone(datetime.strptime(zone, "%z").tzinfo)
            moments.append(datetime.combine(moment.date(), moment.time()))
        if clock := TM(text(drug, "RadiopharmaceuticalStartTime")):
            moments.append(dated(clock, acquired))
    except ValueError:
        return None
    return moments[0] if moments and max(moments) - min(moments) <= SAME_MOMENT else None
