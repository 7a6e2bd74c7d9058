"""What the commands share: their options, their display, and their exit codes."""
