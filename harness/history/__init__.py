"""Results over time: series, the changes in them, and which of those need a person."""
