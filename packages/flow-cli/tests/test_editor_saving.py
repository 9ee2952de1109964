"""What the editing model does to a file."""

import difflib
import json
import random
import shutil

import pytest
import tomlkit

from flow_cli.editing import ABSENT, ChangedOnDiskError, EditError, Editor
from flow_schema import WorkflowValidationError, dump_document, read_source
from support.awkward import AWKWARD
from support.command import REPOSITORY
from support.documents import alone, increment, save
from support.random_graphs import random_workflow

EXAMPLES = [file for file in sorted(REPOSITORY.glob("examples/*/*.toml")) if ".test." not in file.name]
COMMENTED = """\
# About the file.
name = "notes" # its name
x-owner.team = "docs"

# About the first.
[[nodes]]
id = "first"
prompt = '''
Say "hello".
Then stop.
'''
outputs = [
    "text", # the reply
]

[[edges]]
from = "first"
to = "second"

# About the second.
[[nodes]]
id = "second"

[nodes.retry]
max = 1 # once is enough
"""


def changed_lines(before, after):
    return [line for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]


def diff_of(path, edit):
    before, editor = path.read_text(), Editor(path)
    edit(editor)
    editor.save()
    return changed_lines(before, path.read_text())


@pytest.fixture
def commented(tmp_path):
    (tmp_path / "flow.toml").write_text(COMMENTED)
    return tmp_path / "flow.toml"


@pytest.mark.parametrize(
    ("edit", "diff"),
    [
        (lambda e: e.enter(("name",), "memo"), ['- name = "notes" # its name', '+ name = "memo" # its name']),
        (lambda e: e.enter(("nodes", 0, "timeout"), "5"), ["+ timeout = 5"]),
        (lambda e: e.enter(("nodes", 1, "retry", "backoff"), "0.5"), ["+ backoff = 0.5"]),
        (lambda e: e.add_item(("nodes", 0, "outputs"), "more"), ['+     "more",']),
        (
            lambda e: e.enter(("nodes", 0, "prompt"), 'Say "hello".\nThen go.\n'),
            ["- Then stop.", "+ Then go."],
        ),
        (
            lambda e: e.rename_node("first", "a"),
            ['- id = "first"', '+ id = "a"', '- from = "first"', '+ from = "a"'],
        ),
        (
            lambda e: e.remove(("edges", 0)),
            ["- [[edges]]", '- from = "first"', '- to = "second"', "- ", "+ edges = []"],
        ),
    ],
)
def test_one_edit_of_toml_changes_only_its_lines(commented, edit, diff):
    assert sorted(diff_of(commented, edit)) == sorted(diff)


def test_a_deleted_node_takes_its_own_comments_and_no_others(commented):
    diff_of(commented, lambda editor: editor.delete_node("first"))
    top, rest = COMMENTED.split("\n# About the first")
    assert commented.read_text() == top + "edges = []\n" + rest[rest.index("\n# About the second") :]


@pytest.mark.parametrize(
    "heading", ["# Copyright.\n# About the file.\n", "\n# About.\n", "#:schema s\n# About.\n"]
)
def test_the_comment_that_opens_a_file_outlives_its_first_node(tmp_path, heading):
    path = tmp_path / "flow.toml"
    path.write_text(heading + '[[nodes]]\nid = "a"\n\n[[nodes]]\nid = "b"\n')
    diff_of(path, lambda editor: editor.delete_node("a"))
    assert path.read_text() == heading + '\n[[nodes]]\nid = "b"\n'


def test_json_keeps_its_own_style(tmp_path):
    text = '{\n\t"x-note": 1.50,\n\t"nodes": [\n\t\t{"prompt": "\\u00e9", "id": "a"}\n\t]\n}'
    (path := tmp_path / "flow.json").write_text(text)
    diff_of(path, lambda editor: editor.enter(("nodes", 0, "timeout"), "5"))
    assert path.read_text() == text.replace('"a"}', '"a", "timeout": 5}')


@pytest.mark.parametrize("syntax", ["json", "toml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_keeps_its_encoding_and_line_endings(tmp_path, syntax, encoding):
    text = dump_document(alone(increment("é")), syntax).replace("\n", "\r\n")
    (path := tmp_path / f"flow.{syntax}").write_bytes(text.encode(encoding))
    editor = Editor(path)
    assert editor.get(("nodes", 0, "code")).replace("\r", "") == increment("é")["code"]
    editor.add_node("script", "new")
    editor.save()
    saved = path.read_bytes().decode(encoding)
    assert saved.encode(encoding) == path.read_bytes() and saved.count("\n") == saved.count("\r\n")
    assert read_source(path).document["nodes"][1]["id"] == "new"


def test_an_untouched_file_is_not_written(commented):
    before, editor = commented.stat(), Editor(commented)
    editor.add_node()
    assert editor.is_dirty and editor.undo() and not editor.is_dirty
    assert editor.save() is False
    assert (commented.stat().st_ino, commented.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_change_on_disk_is_not_lost_silently(commented):
    editor = Editor(commented)
    editor.add_node("human", "mine")
    commented.write_text(theirs := COMMENTED + "# theirs\n")
    with pytest.raises(ChangedOnDiskError):
        editor.save()
    assert commented.read_text() == theirs
    editor.reload()
    assert not editor.is_dirty and editor.undo() and editor.get(("nodes", 2, "id")) == "mine"
    assert editor.save() and "mine" in commented.read_text()


def test_saving_keeps_permissions_and_symlinks(commented):
    commented.chmod(0o640)
    (link := commented.with_name("link.toml")).symlink_to(commented)
    assert diff_of(link, lambda editor: editor.enter(("entry",), "first")) == ['+ entry = "first"']
    assert link.is_symlink() and commented.stat().st_mode & 0o777 == 0o640
    assert len(list(commented.parent.iterdir())) == 2


@pytest.mark.parametrize("name", ["new.json", "new.toml", "deep/new.svg"])
def test_unfinished_work_in_a_new_file_can_be_saved_and_opened(tmp_path, name):
    editor = Editor(tmp_path / name)
    editor.add_node("subflow", "later")
    assert editor.check().diagnostics and editor.save()
    assert Editor(tmp_path / name).document == editor.document
    assert not name.endswith("svg") or ">later</text>" in (tmp_path / name).read_text()


def test_a_refused_edit_changes_nothing(commented):
    editor = Editor(commented)
    with pytest.raises(EditError, match="TOML has no null"):
        editor.enter(("state",), '{"a": null}')
    assert not editor.is_dirty and not editor.can_undo


def test_a_file_with_broken_syntax_is_not_opened(tmp_path):
    with pytest.raises(WorkflowValidationError, match="must be an object"):
        Editor(save(tmp_path, []))


def places_in(value, place=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in items:
        yield (*place, step)
        yield from places_in(item, (*place, step))


def any_value(dice, depth=0):
    texts = [
        text for text in [*AWKWARD, "'''", '"""', "a\n'''\n\"", "\r\n", "\n'", "# no"] if text != "\ud800"
    ]
    size, kind = dice.randrange(3), dice.randrange(4 if depth < 2 else 2)
    if kind < 2:
        return dice.choice(texts) if kind else dice.choice([0, 1.0, -2.5e30, True, ""])
    items = [any_value(dice, depth + 1) for _ in range(size)]
    return items if kind == 2 else {dice.choice(texts): item for item in items}


def edit_at_random(editor, dice):
    place = dice.choice(list(places_in(editor.document)) or [("name",)])
    value = editor.get(place)
    if isinstance(value, dict | list) and dice.random() < 0.5:
        place = (*place, len(value) if isinstance(value, list) else dice.choice(["x-a", "b.c", ""]))
    editor.set(place, ABSENT if dice.random() < 0.3 else any_value(dice))


@pytest.mark.parametrize("seed", range(60))
def test_any_edits_read_back_exactly_and_undo_restores_the_bytes(tmp_path, seed):
    dice, document = random.Random(seed), random_workflow(seed)
    path = tmp_path / ("flow.json" if seed % 5 < 2 else "flow.toml")
    styles = [json.dumps(document), json.dumps(document, indent=4), tomlkit.dumps(document), COMMENTED]
    path.write_text(styles[seed % 5]) if seed % 5 < 4 else shutil.copy(dice.choice(EXAMPLES), path)
    original, editor = path.read_bytes(), Editor(path)
    for _ in range(12):
        try:
            edit_at_random(editor, dice)
        except EditError:
            continue
        editor.save()
        assert json.dumps(read_source(path).document, sort_keys=True) == json.dumps(
            editor.document, sort_keys=True
        )
    while editor.undo():
        pass
    editor.save()
    assert path.read_bytes() == original
