"""Run a real program and add what it prints to a recording: `record.py FILE PROGRAM ARGUMENTS...`."""

import json
import subprocess
import sys
from pathlib import Path

# Long, or different every time.
LEFT_OUT = {
    *("slash_commands", "terminal_slash_commands", "agents", "skills", "plugins", "capabilities"),
    *("uuid", "session_id", "thread_id", "timestamp", "written_at", "tool_result_meta", "subagent_stats"),
    *("messaging_socket_path", "cwd"),
}

done = subprocess.run(sys.argv[2:], capture_output=True, encoding="utf-8")
events = [json.loads(line) for line in done.stdout.split("\n") if line]
with Path(sys.argv[1]).open("a") as file:
    for event in [*events, {"exit_code": done.returncode, "stderr": done.stderr}]:
        line = json.dumps({key: value for key, value in event.items() if key not in LEFT_OUT})
        print(line.replace(str(Path.home().parent), "/project"), file=file)
print(done.stdout, end="")
print(done.stderr, end="", file=sys.stderr)
sys.exit(done.returncode)
