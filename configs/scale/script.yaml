# The script chooses its own model and data, and may download them. The scale of `repro check`.
downloads: true
