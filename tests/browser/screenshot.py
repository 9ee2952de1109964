"""Take the README's picture of `flow ui`: a real run, with a scripted model. See `nox -s screenshot`."""

import sys
import tempfile
import time
from pathlib import Path

from support.command import flow
from support.documents import INT, TEXT, agent, array, document, edge, human, save, script, when
from support.model_server import HttpError, ModelServer, Reply, Usage, call
from support.ui import Ui, chromium

NOTES = """Version 2.4 lets you schedule exports, and halves the time that a search takes.

• Exports can run every hour, day or week.
• Search uses a new index. The first start after upgrading rebuilds it.
• Uploads over 25 MB now fail with a clear message."""

NODES = [
    script(
        "changes",
        "return [f'Change {n} since {since}' for n in range(48)]",
        {"since": TEXT},
        {"commits": array(TEXT)},
    ),
    agent("summarise", "Summarise: {{ commit }}", {"commit": TEXT}, {"line": TEXT}, on_error="drop_item"),
    script("run_tests", "import time\ntime.sleep(2)\nreturn 0", outputs={"failing": INT}),
    agent(
        "draft",
        "Write the release notes for version 2.4. {{ feedback }}",
        {"lines": array(TEXT), "feedback?": TEXT},
        {"notes": TEXT},
        tools=["current_time"],
    ),
    agent("review", "Score these notes: {{ notes }}", {"notes": TEXT}, {"score": INT, "feedback": TEXT}),
    agent("file_bug", "Report {{ failing }} failing tests.", {"failing": INT}),
    human(
        "approve",
        "publish",
        {"notes": TEXT},
        {"channel": {"enum": ["stable", "beta"]}, "announce": {"type": "boolean"}, "comment?": TEXT},
        prompt="Publish these notes?\n\n{{ notes }}",
    ),
    script("publish", "return f'Published to {channel}'", {"channel": {}}, {"result": TEXT}),
]
EDGES = [
    edge("$in", "changes", "since"),
    edge("changes", "summarise", "commits:commit", fan_out="commits"),
    edge("changes", "run_tests"),
    edge("summarise", "draft", "line:lines"),
    edge("draft", "review", "notes"),
    edge("review", "draft", "feedback", when=when("score", "lt", "8"), loop={"max": 3}),
    edge("run_tests", "file_bug", "failing", when=when("failing", "gt", "0")),
    edge("draft", "approve", "notes"),
    edge("review", "approve"),
    edge("approve", "publish", "channel"),
]
WORKFLOW = document(
    NODES,
    EDGES,
    name="release_notes",
    state={"since": "v2.3"},
    provider="anthropic",
    defaults={"model": "claude-sonnet-5-5"},
    fan_max_concurrency=16,
)


def model(request):
    time.sleep(0.7)
    if request.prompt.startswith("Summarise: Change 31 "):
        return HttpError(400, "prompt is too long")
    if request.prompt.startswith("Summarise"):
        return Reply("A line of the notes.", usage=Usage(640, 35))
    if request.prompt.startswith("Score"):
        score = 9 if NOTES in request.prompt else 6
        return request.result({"score": score, "feedback": "Lead with what users gain."}, Usage(410, 40))
    if "Lead with" not in request.prompt:
        return Reply("There are 47 changes.", usage=Usage(1900, 220))
    return Reply(NOTES, usage=Usage(2050, 180)) if request.last.role == "tool" else call("current_time")


def take(target):
    with tempfile.TemporaryDirectory() as folder, ModelServer(model) as server, chromium() as browser:
        store = f"--checkpoint-dir={folder}/runs"
        run = flow("run", save(Path(folder), WORKFLOW), store, env=server.env).context["runId"]
        with Ui(folder, store) as ui:
            page = browser.new_page(viewport={"width": 1440, "height": 940}, device_scale_factor=1.5)
            page.goto(f"{ui.url}#/run?id={run}&node=draft")
            page.get_by_text("Round 2 of 2").wait_for()
            page.get_by_role("link", name="Inbox 1").wait_for()
            page.screenshot(path=target)


if __name__ == "__main__":
    take(sys.argv[1])
