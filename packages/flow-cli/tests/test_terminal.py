"""A run on a real terminal shows its progress and asks its questions."""

import os
import pty
import select
from contextlib import contextmanager

from support.command import FLOW, flow
from support.documents import BOOL, INT, TEXT, alone, fan, human, increment, save
from support.processes import result_of, started

ASKING = alone(human("review", outputs={"ok": BOOL, "note?": TEXT}, prompt="Ship it?\x1b[2J"))


class Screen:
    def __init__(self, descriptor):
        self.descriptor, self.unread = descriptor, b""

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 60)[0], f"{text!r} is not in {self.unread!r}"
            self.unread += os.read(self.descriptor, 65536)
        self.unread = self.unread.partition(text.encode())[2]

    def answer(self, prompt, keys):
        self.expect(prompt)
        os.write(self.descriptor, keys.encode())


@contextmanager
def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    try:
        with started(
            FLOW, *arguments, stdin=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
        ) as process:
            yield process, Screen(ours)
    finally:
        os.close(ours)
        os.close(theirs)


def test_progress_counts_fan_items(tmp_path):
    with on_terminal("run", save(tmp_path, fan(increment("worker"), [1, 2, 3]))) as (process, screen):
        screen.expect("3/3")
        assert result_of(process).output == {"results": [2, 3, 4]}


def test_a_wrong_answer_is_asked_for_again(tmp_path):
    with on_terminal("run", save(tmp_path, ASKING)) as (process, screen):
        screen.expect(r"Ship it?\x1b[2J")
        screen.answer("ok (yes / no): ", "perhaps\n")
        screen.expect("refused")
        screen.answer("ok (yes / no): ", "yes\n")
        screen.answer("optional): ", "Looks right\n")
        assert result_of(process).output == {"ok": True, "note": "Looks right"}


def test_a_paste_is_one_answer(tmp_path):
    with on_terminal(
        "run", save(tmp_path, fan(human("ask", inputs={"x": INT}), [1, 2], output="answer"))
    ) as (process, screen):
        screen.answer("(string): ", "one\ntwo\nthree")
        screen.answer("(string): ", "four\n")
        assert result_of(process).output == {"results": ["one\ntwo\nthree", "four"]}


def test_no_does_not_approve(tmp_path):
    with on_terminal("run", save(tmp_path, alone(human("ask", outputs={})))) as (process, screen):
        screen.answer("(yes / no): ", "no\n")
        assert result_of(process).exit_code == 3


def test_a_question_can_be_left_for_later(tmp_path):
    with on_terminal("run", save(tmp_path, ASKING), "--run-id=r") as (process, screen):
        screen.answer("ok (yes / no): ", "\x04")
        screen.expect("flow resume r --signal")
        assert result_of(process).exit_code == 3
    assert flow("resume", "r", '--signal=go={"ok": false}').output == {"ok": False}
