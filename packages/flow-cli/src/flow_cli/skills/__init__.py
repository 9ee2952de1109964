"""Skills that this package installs, through the `flow.skills` entry point."""
