"""Records of runs and comparisons, and the folders that hold them."""
