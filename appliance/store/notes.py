"""What the services leave in the ledger for `status` and the metrics: running totals, and notes on the present."""

from collections import defaultdict

from appliance.store.ledger import Ledger

DEVICE, CUDA_FAULT = "device", "cuda fault"


def fault_of(destination: str) -> str:
    """The name of the note on why a destination is failing."""
    return f"fault of {destination}"


class Notes:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, name: str) -> str | None:
        rows = self._ledger.run("SELECT text FROM notes WHERE name = ?", name)
        return rows[0][0] if rows else None

    def set(self, name: str, text: str | None) -> None:
        if text == self.get(name):
            return
        if text is None:
            self._ledger.run("DELETE FROM notes WHERE name = ?", name)
        else:
            self._ledger.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, text)

    def tally(self, name: str, label: str, seconds: float = 0) -> None:
        self._ledger.run(
            "INSERT INTO tallies VALUES (?, ?, 1, ?)"
            " ON CONFLICT DO UPDATE SET count = count + 1, seconds = seconds + ?",
            *(name, label, seconds, seconds),
        )

    def tallies(self) -> dict[str, dict[str, tuple[int, float]]]:
        """By name and label: the count and the seconds."""
        found: dict[str, dict[str, tuple[int, float]]] = defaultdict(dict)
        for name, label, count, seconds in self._ledger.run("SELECT * FROM tallies"):
            found[name][label] = (count, seconds)
        return found
