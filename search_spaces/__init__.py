"""What can be built: wiring rules, architectures, their costs, presets and spaces. Nothing here needs torch."""
