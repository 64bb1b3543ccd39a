"""Running one script in one environment, on leased devices, and noting what happened."""
