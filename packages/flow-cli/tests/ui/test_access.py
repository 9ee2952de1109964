"""Who may use the page, and which files it may touch."""

import json
import re
import socket
from importlib.resources import files

import pytest

from support.command import flow
from support.documents import alone, document, edge, save, script, subflow
from support.ui import RefusedError, Ui

ONE = alone(script("one", "return 'x'", outputs={"x": {}}))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui")
    with Ui(folder, f"--checkpoint-dir={folder}/runs") as ui:
        yield ui


def test_the_printed_address_opens_the_page_under_a_strict_policy(shared):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", shared.url)
    page = shared.request("GET", f"/?token={shared.token}")
    policy = page.getheader("content-security-policy")
    assert page.status == 200 and "<title>Flow</title>" in page.text
    assert "default-src 'none'" in policy and "unsafe" not in policy and "http" not in policy
    assert page.getheader("referrer-policy") == "no-referrer" and not page.getheader("set-cookie")
    for asset in re.findall(r'(?:href|src)="([^#"]+)"', page.text):
        assert shared.request("GET", asset).status == 200


def test_no_asset_names_another_host():
    assets = [path for path in files("flow_cli.ui").joinpath("static").rglob("*") if path.is_file()]
    addresses = {found for path in assets for found in re.findall(r"https?://[^\s\"')]+", path.read_text())}
    assert addresses == {"http://www.w3.org/2000/svg"}  # a namespace, which is never fetched


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "127.0.0.1"}, 200),
        ({"authorization": ""}, 403),
        ({"authorization": "Bearer wrong"}, 403),
        ({"authorization": "Bearer é"}, 403),
        ({"host": "site.example"}, 403),
        ({"host": "localhost.site.example:80"}, 403),
        ({"origin": "http://site.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_a_call_needs_the_token_and_our_host_and_origin(shared, headers, status):
    headers = {"authorization": f"Bearer {shared.token}"} | headers
    assert shared.request("POST", "/api/runs/list", "{}", headers).status == status


def test_the_page_needs_the_token_and_only_assets_do_not(shared):
    assert shared.request("GET", "/").status == 403
    assert shared.request("POST", f"/api/runs/list?token={shared.token}", "{}").status == 403
    assert shared.request("GET", "/static/../server.py").status == 404


@pytest.mark.parametrize("body", ["", "[]", "{", '{"page": "1"}', '{"other": 1}', '{"page": NaN}', b"\xff"])
def test_a_malformed_call_is_refused_with_a_reason(shared, body):
    response = shared.request("POST", "/api/runs/list", body, {"authorization": f"Bearer {shared.token}"})
    assert response.status == 400 and "malformed" in json.loads(response.text)["error"]


@pytest.mark.parametrize("leaves", [True, False])
def test_a_call_that_is_cut_short_by_either_side_leaves_no_traceback(ui, leaves):
    head = f"POST /api/runs/list HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {ui.token}\r\n"
    with socket.create_connection(("127.0.0.1", ui.port)) as browser:
        browser.sendall(f"{head}content-length: 2\r\nexpect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in browser.recv(100)  # so the call is waiting for its body
        if leaves:
            browser.close()
        assert "Traceback" not in ui.stop()


def test_a_port_that_is_taken_is_an_error(shared, folder):
    result = flow("ui", folder, "--port", shared.port)
    assert result.exit_code == 1 and "in use" in result.stderr and "Traceback" not in result.stderr


def test_files_outside_the_folder_are_out_of_reach(ui, folder):
    outside = save(folder.parent, ONE, "outside.json")
    (folder / "link.json").symlink_to(outside)
    (folder / "door").symlink_to(folder.parent)
    assert ui.call("workflows/list")["workflows"] == []
    for file in ("../outside.json", str(outside), "link.json", "door/outside.json", "door/new.json"):
        for name, more in [
            ("workflows/signature", {}),
            ("editor/create", {}),
            ("editor/show", {"within": []}),
            ("runs/start", {"inputs": {}, "uploads": {}}),
        ]:
            with pytest.raises(RefusedError, match="outside"):
                ui.call(name, file=file, **more)
    with pytest.raises(RefusedError, match="must end in"):
        ui.call("editor/create", file="steps.py")


def test_a_subflow_outside_the_folder_is_not_read(ui, folder):
    save(folder.parent, {"nodes": [], "private": 1}, "outside.json")
    save(folder, document([subflow("a", "../outside.json")]), "middle.json")
    save(folder, document([subflow("b", "middle.json")], [edge("$in", "b")]))
    (problem,) = ui.call("editor/show", file="flow.json", within=[])["problems"]["listed"]
    assert "is outside" in problem["message"] and "private" not in problem["message"]
    with pytest.raises(RefusedError, match="outside"):
        ui.call("runs/start", file="flow.json", inputs={}, uploads={})


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_home_outside_the_folder_is_not_used(ui, folder, is_inline):
    away = ONE | {"home": ".."}
    save(folder, document([subflow("a", away)]) if is_inline else away)
    (problem,) = ui.call("editor/show", file="flow.json", within=[])["problems"]["listed"]
    assert "the home '..' is outside" in problem["message"]
    with pytest.raises(RefusedError, match="outside"):
        ui.call("runs/start", file="flow.json", inputs={}, uploads={})


def test_a_run_of_an_outside_file_is_shown_but_its_file_is_not_used(ui, folder):
    flow("run", save(folder.parent, ONE), "--run-id=r")
    assert ui.call("runs/show", run="r")["run"]["editable"] is None
    for name in ("runs/rerun", "runs/save-case"):
        with pytest.raises(RefusedError, match="did not come from a workflow file that is under"):
            ui.call(name, run="r")
