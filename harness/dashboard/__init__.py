"""History as a static site that opens from a folder, with no server and no network."""
