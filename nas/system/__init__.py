"""The machine and the process: devices, memory, files, locks, signals, errors and progress."""
