"""What an administrator runs beside the node: its checks, its sandbox and its conformance tables."""
