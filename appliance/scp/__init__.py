"""Intake: from the network or from files to a `Scan`."""
