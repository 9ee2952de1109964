"""One module for each command that `flow_cli.group.COMMANDS` lists."""
