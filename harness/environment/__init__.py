"""From a side to an interpreter and the folders laid over it."""
