"""Serves Prometheus metrics at /metrics, and the node's health at /health."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily

from appliance.config import Config
from appliance.store import Store
from appliance.store.jobs import WAITING
from appliance.store.overview import Overview, overview

log = logging.getLogger(__name__)


def start_metrics(config: Config, store: Store) -> ThreadingHTTPServer | None:
    """A port that is taken is no reason to refuse scans."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path not in ("/metrics", "/health"):
                return self.send_error(HTTPStatus.NOT_FOUND)
            now = overview(store, config, time.time())
            if path == "/metrics":
                return self._reply(HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(Collector(now)))
            body = json.dumps({"healthy": not now.problems, "problems": now.problems}).encode()
            return self._reply(
                HTTPStatus.SERVICE_UNAVAILABLE if now.problems else HTTPStatus.OK, "application/json", body
            )

        def _reply(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Requests are not logged."""

    try:
        server = ThreadingHTTPServer((config.metrics.host, config.metrics.port), Handler)
    except OSError as error:
        log.error("metrics: cannot listen on %s port %d: %s", config.metrics.host, config.metrics.port, error.strerror)
        return None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@dataclass(frozen=True)
class Collector:
    now: Overview

    def collect(self) -> Iterator[Metric]:
        now, queues = self.now, self.now.destinations.items()
        for name, meaning, value in (
            ("healthy", "1 if nothing needs an administrator", not now.problems),
            ("queue_depth", "Complete series that are not yet delivered", sum(now.jobs[state] for state in WAITING)),
            (
                "oldest_waiting_seconds",
                "The longest that any of those has waited for its next step",
                now.oldest_waiting_s,
            ),
            ("free_bytes", "Free space on the store's disk", now.free_bytes),
        ):
            yield GaugeMetricFamily(f"amyloid_node_{name}", meaning, value)
        for kind, name, meaning, label, values in (
            (GaugeMetricFamily, "service_up", "1 if the service runs", "service", now.services),
            (GaugeMetricFamily, "jobs", "Jobs in each state", "state", now.jobs),
            (
                GaugeMetricFamily,
                "delivery_queue",
                "Jobs that wait",
                "destination",
                {k: v.waiting_jobs for k, v in queues},
            ),
            (
                CounterMetricFamily,
                "delivery_failures",
                "Failed attempts",
                "destination",
                {k: v.failures for k, v in queues},
            ),
            (CounterMetricFamily, "outcomes", "Results so far", "outcome", now.outcomes),
        ):
            family = kind(f"amyloid_node_{name}", meaning, labels=[label])
            for key, each in values.items():
                family.add_metric([key], each)
            yield family
        stages = SummaryMetricFamily("amyloid_node_stage_seconds", "The time that each step took", labels=["stage"])
        for name, stage in now.stages.items():
            stages.add_metric([name], stage.count, stage.seconds)
        yield stages
