"""The fake program: `replay.py FOLDER ARGUMENTS...`."""

import json
import os
import sys
from pathlib import Path

folder, arguments = Path(sys.argv[1]), sys.argv[2:]
number = len(list(folder.glob("call-*.json")))
start = json.loads((folder / "starts.json").read_text())[number]

named = [*arguments, os.environ.get("CLAUDE_ENV_FILE", "")]
call = {
    "arguments": arguments,
    "stdin": sys.stdin.buffer.read().decode(),
    "cwd": str(Path.cwd()),
    "env": dict(os.environ),
    "files": {Path(name).name: Path(name).read_text("utf-8") for name in named if name.startswith("/")},
}
(folder / f"call-{number}.json").write_text(json.dumps(call))

for event in start["stdout"]:
    print(event if isinstance(event, str) else json.dumps(event), flush=True)
print(start["stderr"], end="", file=sys.stderr)
if start.get("hang"):
    import subprocess

    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    (folder / "ids").write_text(f"{os.getpid()} {child.pid}")
    child.wait()
sys.exit(start["exit_code"])
