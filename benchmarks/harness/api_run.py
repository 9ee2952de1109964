"""A program that runs `flow.json` by the API: `api_run.py RUNS STORE INPUT...`. STORE may be empty."""

import asyncio
import json
import sys
from pathlib import Path

from flow_engine import SQLiteCheckpointStore, execute
from flow_schema import load_workflow


async def main(runs: str, store: str, *names: str) -> None:
    workflow = load_workflow("flow.json")
    inputs = {name: json.loads(Path(f"{name}.json").read_bytes()) for name in names}
    checkpoint = SQLiteCheckpointStore(store) if store else None
    started = [execute(workflow, inputs=inputs, checkpoint=checkpoint) for _ in range(int(runs))]
    for result in await asyncio.gather(*started):
        print(json.dumps(result.envelope))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
