"""`demo`: a simulated scanner, a real node and a stand-in PACS, all on loopback."""
