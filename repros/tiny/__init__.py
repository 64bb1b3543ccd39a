"""Stand-ins for what `probe.model` cannot give: a published chat template or layout, or a narrower model."""
