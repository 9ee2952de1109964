"""`flow build`: the screens around `flow_cli.editing`."""
