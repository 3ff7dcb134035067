"""Analysis: from a `Scan` to a `Result`."""
