"""Running the jobs of a comparison: where, beside what, and for how long they are timed."""
