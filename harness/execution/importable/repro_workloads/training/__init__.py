"""The parts of the `train` workload."""
