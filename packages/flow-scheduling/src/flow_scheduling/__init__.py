"""Run Flow workflows from systemd timers and hooks."""
