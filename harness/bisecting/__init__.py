"""Finding the release or commit at which a bug comes or goes."""
