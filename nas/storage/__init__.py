"""Studies and runs on disk, and their formats."""
