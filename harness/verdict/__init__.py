"""Pure rules: from what was observed to an outcome, and from outcomes to a verdict."""
