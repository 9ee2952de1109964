"""The largest documents that Flow accepts."""

MAX_FILE_BYTES = 64 * 1024 * 1024
MAX_NODES = 50_000
MAX_NESTING = 100
MAX_SUBFLOW_LEVELS = 16
