"""Rerun an ML bug report with one command, and tell a fix from a mask."""
