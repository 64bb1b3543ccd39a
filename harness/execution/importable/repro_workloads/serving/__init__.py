"""`generate` as the client of a server. Standard library only, but for the optional reference."""
