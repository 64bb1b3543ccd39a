"""Sending whole comparisons to a Dask cluster, so that each one's sides meet the same device."""
