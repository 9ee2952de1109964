"""`flow build`, driven by its keys on a screen of 80 by 24."""

import asyncio
import contextlib
import os
import pty
import select
import shlex
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from textual import events
from textual.keys import key_to_character
from textual.widget import Widget

from flow_cli.builder.app import Builder
from flow_cli.builder.dialogs import KEYS
from flow_cli.builder.external import edit_externally
from flow_cli.builder.panes import Navigator
from flow_cli.editing import Editor
from flow_schema import read_source
from support.awkward import AWKWARD, awkward_workflow
from support.command import FLOW, flow
from support.documents import TEXT, agent, document, edge, increment, save, subflow


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, keys):
        for key in keys.split():
            self.app.post_message(events.Key(key, key_to_character(key)))
        await self.settle()

    async def settle(self):
        await self.pilot.pause(0)
        handled = asyncio.create_task(self.app.waiting_keys.join())
        while not handled.done() and self.app.return_code is None:
            await asyncio.wait([handled], timeout=0.1)

    async def sees(self, text):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(60):
                while text not in self.screen:
                    await self.pilot.pause(0.02)
        assert text in self.screen, self.screen

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def answer(self, key, *texts):
        await self.press(key)
        for text in texts:
            await self.paste(text)
            await self.press("enter")

    async def go_to(self, label):
        """Move to the first row that starts with the label, as the arrow keys do."""
        navigator = self.app.screen.query_one(Navigator)
        labels = ["".join(text for text, _ in row.pieces).strip() + " " for row in navigator.rows]
        index = next(index for index, each in enumerate(labels) if each.startswith(label + " "))
        navigator.action_move(index - navigator.cursor)

    async def fill(self, label, text):
        await self.go_to(label)
        await self.answer("enter", text)

    async def add_script(self, name, code, **sides):
        await self.answer("a", "script", name)
        await self.press("enter")
        for side, (port, schema) in sides.items():
            await self.go_to(side)
            await self.answer("a", port)
            await self.press("enter")
            await self.fill("schema", schema)
            await self.press("escape escape")
        await self.go_to("code")
        await self.press("enter f7")
        await self.paste(code)
        await self.press("escape escape")

    async def connect(self, source, target, **fields):
        await self.go_to(source)
        await self.answer("c", target)
        if fields:
            await self.press("enter")
            for label, text in fields.items():
                await self.fill(label, text)
            await self.press("escape")


def drive(path, steps):
    async def run():
        app = Builder(Editor(path))
        async with app.run_test(size=(80, 24), notifications=True) as pilot:
            await steps(User(pilot))
        return app

    return asyncio.run(run())


@pytest.fixture
def path(tmp_path):
    nodes = [agent("ask", "About {{ topic }}", {"topic": TEXT}), agent("other")]
    edges = [edge("$in", "ask", "topic"), edge("ask", "$output", "r")]
    return save(tmp_path, document(nodes, edges, state={"topic": "x"}, provider="openai"))


def test_from_an_empty_file_to_a_guard_a_loop_and_a_fan_out_that_run(tmp_path):
    async def steps(user):
        number, numbers = ("n", "integer"), ("xs", "array of integer")
        await user.sees("the workflow has no nodes")
        await user.add_script("grow", "def f(ctx, n): return n + 1", inputs=number, outputs=number)
        await user.add_script("count", "def f(ctx, n): return list(range(n))", inputs=number, outputs=numbers)
        await user.add_script("square", "def f(ctx, n): return n * n", inputs=number, outputs=number)
        await user.connect("$in", "grow")
        await user.connect("grow", "grow", when="n < 3")
        await user.connect("grow", "count", when="n < 10")
        await user.connect("count", "square", fan_out="xs")
        await user.connect("square", "$output", map="n -> squares")
        await user.sees("(n: integer) → (squares?: array of integer)")
        await user.sees("│ square")
        await user.press("q s")

    (path := tmp_path / "new.toml").touch()
    assert drive(path, steps).return_code == 0
    assert flow("run", path, "--input", "n=0").output == {"squares": [0, 1, 4]}
    assert flow("run", path, "--input", "n=20").output == {}


def test_problems_show_while_typing_and_lead_to_their_field(path):
    async def steps(user):
        await user.answer("slash", "ask")
        await user.press("enter")
        await user.go_to("prompt")
        await user.press("enter")
        await user.paste("{{ topci }} ")
        await user.sees("reads 'topci'")
        await user.press("escape escape")
        await user.sees("1 error")
        await user.press("p enter")
        await user.sees("!prompt")
        await user.press("s")

    drive(path, steps)
    assert read_source(path).document["nodes"][0]["prompt"] == "{{ topci }} About {{ topic }}"


def test_refused_text_stays_until_it_is_mended(path):
    async def steps(user):
        await user.go_to("ask")
        await user.answer("r", "other")
        await user.sees("the id 'other' is taken")
        await user.press("2 enter")
        await user.sees("→ other2")

    drive(path, steps)


def test_work_that_ends_while_the_builder_closes_does_no_harm(path, monkeypatch):
    closing, check = threading.Event(), Editor.check
    monkeypatch.setattr(Editor, "check", lambda *arguments: closing.wait(60) and check(*arguments))

    class LastToClose(Widget):
        async def on_unmount(self):
            while len(self.screen.children) > 1:
                await asyncio.sleep(0.01)
            closing.set()
            path.write_text(path.read_text().replace("other", "theirs"))
            while self.app.return_code is None and (self.app.editor.changed_on_disk() or self.is_busy()):
                await asyncio.sleep(0.01)

        def is_busy(self):
            return any(worker.node is self.screen for worker in self.app.workers)

    async def steps(user):
        await user.app.screen.mount(LastToClose())

    assert not drive(path, steps).return_code


def test_keys_that_arrive_at_once_act_in_their_order(path):
    async def steps(user):
        await user.press(
            "a h u enter d s x backspace d enter r s a d enter up up up enter down down down down"
        )
        await user.press("enter s escape")

    nodes = drive(path, steps).editor.document["nodes"]
    assert [node["id"] for node in nodes] == ["ask", "other", "sad"]
    assert (nodes[0]["prompt"], nodes[2]["signal"]) == ("sAbout {{ topic }}", "dsd")


def test_a_click_on_a_box_selects_its_node(path):
    async def steps(user):
        await user.sees("│ other │")
        y, line = next(pair for pair in enumerate(user.screen.splitlines()) if "│ other │" in pair[1])
        await user.pilot.click(offset=(line.index("│ other │") + 3, y))
        await user.press("d")

    assert [node["id"] for node in drive(path, steps).editor.document["nodes"]] == ["ask"]


def test_a_change_of_type_names_the_fields_that_it_removes(path):
    async def steps(user):
        await user.go_to("ask")
        await user.press("enter")
        await user.fill("type", "script")
        await user.sees("Removed prompt")

    drive(path, steps)


@pytest.mark.parametrize("command", [r"printf 'my work \351' > $0", "printf 'my work' > $0; exit 1"])
def test_what_a_failed_editor_wrote_is_kept(tmp_path, monkeypatch, command):
    monkeypatch.setenv("VISUAL", shlex.join(["sh", "-c", command]))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(OSError, match="Your edit is in") as failure:
        edit_externally(SimpleNamespace(suspend=contextlib.nullcontext), "before", ".md")
    (kept,) = tmp_path.iterdir()
    assert str(kept) in str(failure.value) and kept.read_bytes().startswith(b"my work")


@pytest.mark.parametrize("command", ["true", "false", "no-such-editor", "rm"])
def test_an_editor_that_wrote_nothing_leaves_no_file(tmp_path, monkeypatch, command):
    monkeypatch.setenv("VISUAL", command)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with contextlib.suppress(OSError):
        edit_externally(SimpleNamespace(suspend=contextlib.nullcontext), "before", ".md")
    assert not list(tmp_path.iterdir())


def test_delete_undo_and_redo(path):
    async def steps(user):
        await user.go_to("ask")
        await user.press("d")
        assert user.app.editor.document["edges"] == []
        await user.press("u")
        await user.sees("flow.json · saved")
        await user.press("U")
        await user.sees("flow.json · unsaved")

    drive(path, steps)


@pytest.mark.parametrize(("key", "prompt"), [("s", "XAbout {{ topic }}"), ("d", "About {{ topic }}")])
def test_quitting_asks_about_text_that_is_still_being_typed(path, key, prompt):
    async def steps(user):
        await user.go_to("ask")
        await user.press("enter")
        await user.go_to("prompt")
        await user.press("enter X ctrl+q")
        await user.sees("has unsaved changes")
        await user.press(f"escape ctrl+q {key}")

    assert drive(path, steps).return_code == 0
    assert read_source(path).document["nodes"][0]["prompt"] == prompt


def test_a_change_on_disk_is_taken_or_asked_about(path):
    async def steps(user):
        path.write_text(path.read_text().replace("other", "theirs"))
        await user.sees("theirs agent")
        await user.answer("a", "human", "mine")
        path.write_text(theirs := path.read_text().replace("theirs", "again"))
        await user.press("s")
        await user.sees("has changed on disk")
        await user.press("escape")
        assert path.read_text() == theirs
        await user.press("s o")

    drive(path, steps)
    assert [node["id"] for node in read_source(path).document["nodes"]] == ["ask", "theirs", "mine"]


def test_a_failed_save_does_not_quit(path):
    async def steps(user):
        await user.answer("a", "human", "mine")
        path.unlink()
        path.mkdir()
        await user.press("q s")
        await user.sees("Not saved: Is a directory")
        assert user.app.return_code is None

    drive(path, steps)


def test_scripts_and_tools_are_browsed_and_suggested(path):
    async def steps(user):
        await user.go_to("ask")
        await user.answer("b", "bash")
        await user.press("enter down down enter b")
        await user.sees("return text.upper()")
        await user.press("enter")

    path.with_name("steps.py").write_text("def shout(ctx, text: str):\n    return text.upper()\n")
    nodes = drive(path, steps).editor.document["nodes"]
    assert nodes[0]["tools"] == ["bash", "current_time"]
    assert nodes[2] == {"id": "shout", "type": "script", "run": "steps:shout", "inputs": ["text"]}


def test_an_inline_subflow_has_its_own_outline_and_diagram(tmp_path):
    async def steps(user):
        await user.go_to("outer")
        await user.press("enter")
        await user.fill("subflow", '{"nodes": []}')
        await user.press("enter")
        await user.answer("a", "human", "inner")
        await user.sees("│ inner │")

    app = drive(save(tmp_path, document([{"id": "outer", "type": "subflow"}])), steps)
    inner = {"id": "inner", "type": "human", "signal": "inner"}
    assert app.editor.document["nodes"] == [subflow("outer", {"nodes": [inner]})]


def test_the_key_help_fits_the_screen(path):
    async def steps(user):
        await user.press("question_mark")
        for meaning in KEYS.values():
            await user.sees(meaning)

    drive(path, steps)


def test_awkward_text_is_shown_as_text_and_looking_changes_nothing(tmp_path):
    async def steps(user):
        for name in ("[/]", "[b]x", "\x1b[31m", "two\nlines", "\ud800"):
            user.app.screen.query_one(Navigator).reveal(("nodes", AWKWARD.index(name), "id"))
            await user.press("enter")
            assert "\x1b" not in user.screen and user.screen.encode()
            await user.press("escape")
            await user.sees(ascii(name)[1:-1])

    assert not drive(save(tmp_path, awkward_workflow()), steps).editor.can_undo


MALFORMED = {
    "nodes": [increment("a"), increment("a"), 3, {"type": 1, "inputs": 2}, subflow("s", {"edges": {}})],
    "edges": [edge("a", "gone"), edge("gone", "a", when=5), None, {"map": []}],
    "in_schema": [],
}


def test_every_row_of_a_malformed_workflow_opens(tmp_path):
    async def steps(user):
        await user.sees("a node without an id")
        navigator = user.app.screen.query_one(Navigator)
        places = [row.place for row in navigator.rows]
        assert len(places) == 2 + len(MALFORMED["nodes"]) + len(MALFORMED["edges"])
        for _ in places:
            await user.press("enter")
            assert len(user.app.screen_stack) > 1 or not navigator.level.is_outline
            await user.press("escape down")

    assert not drive(save(tmp_path, MALFORMED), steps).editor.is_dirty


def test_without_a_terminal_it_says_so_and_makes_no_file(tmp_path):
    result = flow("build", "new.json", cwd=tmp_path)
    assert result.exit_code == 2 and "needs a terminal" in result.stderr and not list(tmp_path.iterdir())


def test_the_command_makes_its_file_and_hands_a_field_to_the_users_editor(tmp_path):
    rewrite = [sys.executable, "-c", "import sys; print('from outside', file=open(sys.argv[1], 'w'))"]
    environment = {**os.environ, "VISUAL": shlex.join(rewrite), "COLUMNS": "80", "LINES": "24"}
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    process = subprocess.Popen([FLOW, "build", tmp_path / "new.json"], env=environment, **streams)

    def wait_for(text):
        seen = b""
        while text not in seen:
            assert b"Traceback" not in seen and select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 65536)

    try:
        wait_for(b"settings")
        assert read_source(tmp_path / "new.json").document == {"name": "new", "nodes": [], "edges": []}
        for keys, text in [
            (b"\r", b"provider"),
            (b"e", b"unsaved"),
            (b"q", b"Discard"),
            (b"s", b"\x1b[?1049l"),
        ]:
            os.write(ours, keys)
            wait_for(text)
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert read_source(tmp_path / "new.json").document["name"] == "from outside"
