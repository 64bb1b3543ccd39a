# The report's own checkpoint, sizes and GPU count.
downloads: true
