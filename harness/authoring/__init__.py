"""Writing catalog entries: from a pasted report, or from a check that worked."""
