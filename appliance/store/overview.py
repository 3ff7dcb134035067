"""The node's condition at a glance, for `status`, the health endpoint and the metrics. It names no patient."""

from appliance.config import Config
from appliance.scan import Outcome, Value
from appliance.store import Store, locks, notes
from appliance.store.jobs import WAITING, State


class Stage(Value):
    count: int
    seconds: float


class Queue(Value):
    waiting_jobs: int
    awaiting_commitment: int
    failures: int
    fault: str | None


class Overview(Value):
    problems: list[str]
    """What needs an administrator. The node is healthy when there is none."""
    services: dict[str, bool]
    device: str | None
    free_bytes: int
    jobs: dict[str, int]
    oldest_waiting_s: float
    outcomes: dict[str, int]
    stages: dict[str, Stage]
    destinations: dict[str, Queue]


def overview(store: Store, config: Config, now: float) -> Overview:
    tallies, free_bytes = store.notes.tallies(), store.spool.free_bytes()
    services = {name: locks.is_running(config.storage.directory, name) for name in locks.SERVICES}

    def count(name: str, label: str) -> int:
        return tallies[name].get(label, (0, 0))[0]

    destinations = {
        each.ae_title: Queue(
            waiting_jobs=len(store.deliveries.pending(each)),
            awaiting_commitment=store.commitments.awaited(each.ae_title),
            failures=count("delivery failure", each.ae_title),
            fault=store.notes.get(notes.fault_of(each.ae_title)),
        )
        for each in config.destinations
    }
    problems = [f"The {name} service is not running." for name, running in services.items() if not running]
    if free_bytes < config.storage.reserve_gb * 1e9:
        problems.append("The disk is below its reserve, so images are refused. Free some space.")
    if fault := store.notes.get(notes.CUDA_FAULT):
        problems.append(f"CUDA failed ({fault}), so scans are analysed on the CPU. Restart inference to try it again.")
    problems += [f"{title} {queue.fault}." for title, queue in destinations.items() if queue.fault]
    [(oldest,)] = store.ledger.run("SELECT min(changed_at) FROM jobs WHERE state IN (?, ?, ?, ?)", *WAITING)
    return Overview(
        problems=problems,
        services=services,
        device=store.notes.get(notes.DEVICE),
        free_bytes=free_bytes,
        jobs={state: count("state", state) for state in State},
        oldest_waiting_s=0 if oldest is None else round(max(0, now - oldest), 1),
        outcomes={outcome: count("outcome", outcome) for outcome in Outcome},
        stages={name: Stage(count=times, seconds=seconds) for name, (times, seconds) in tallies["stage"].items()},
        destinations=destinations,
    )
