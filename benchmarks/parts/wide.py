"""Other shapes of work, each through the API, the command and the generated module."""

import sys
import time
from functools import partial

from benchmarks.harness import workflows
from benchmarks.harness.processes import median_costs, project_for
from benchmarks.harness.sections import Section, table, time_and_memory
from support.model_server import ModelServer, Request

MODEL_SECONDS = 0.5
CASES = {
    "1 MB of text through 100 nodes": partial(workflows.large_text, 100),
    "1 MB of records (10,000) through 20 nodes": partial(workflows.large_list, 20),
    "Schemas 20 deep on 200 nodes": partial(workflows.nested_schemas, 200, 20),
    "20 model calls, a template of 10,000 placeholders": partial(workflows.long_template, 20, 10_000),
    "1,000 subflows in a chain": partial(workflows.subflow_chain, 1000),
    "A subflow fanned out over 10,000 items": partial(workflows.subflow_fan_out, 10_000),
    "1,000 model calls at once": partial(workflows.model_calls, 1000),
}


def answer(request: Request) -> str:
    time.sleep(MODEL_SECONDS)
    return workflows.model_reply(request.last.text)


def measure_case(label: str) -> list[str]:
    print(f"  {label}", file=sys.stderr)
    with ModelServer(answer) as server, project_for(CASES[label](), server.env) as project:
        costs = median_costs(project.through_api, project.through_command, project.through_module)
    return [label, *map(time_and_memory, costs)]


def report() -> Section:
    return Section(table(["Work", "API", "`flow run`", "Generated module"], list(map(measure_case, CASES))))
