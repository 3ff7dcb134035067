"""Reports: from a `Result` to DICOM objects in the PACS. Nothing is measured here."""
