"""What can run a model while it is timed. Each is a `Runtime`."""
