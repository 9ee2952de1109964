"""The local page behind `flow ui`. Its scripts and styles are in `static/`."""
