"""Speed, measured against the way of doing without the harness. docs/performance.md holds the figures."""
