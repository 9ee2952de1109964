"""The examples, through the installed command and against a scripted model."""

import json
from collections import Counter
from pathlib import Path

import pytest

from support.command import REPOSITORY, flow
from support.git import commit, git
from support.model_server import Hang, HttpError, ModelServer, call

EXAMPLES = REPOSITORY / "examples"
TICKETS_FILE = EXAMPLES / "tickets/tickets.jsonl"
TICKETS = [json.loads(line) for line in TICKETS_FILE.read_bytes().splitlines()]


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture
def run(workspace):
    def run(example, *arguments, **options):
        workflow = EXAMPLES / example / "workflow.toml"
        return flow("run", workflow, "--workspace", workspace, *arguments, **options)

    return run


def report_of(output):
    return Path(output["report"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/workflow.toml")), ids=lambda path: path.parent.name)
def test_validates_without_warnings(path):
    report = flow("validate", "--json", path).json
    assert (report["ok"], report["errors"], report["warnings"]) == (True, [], [])


class TestReleaseCheck:
    @pytest.fixture
    def repo(self, tmp_path):
        commit(tmp_path / "repo", {"app.py": "print('hi')  # TODO: greet\n", "docs/café menu.md": "Hi\n"})
        return tmp_path / "repo"

    def test_single_commit_with_default_inputs(self, run, repo):
        output = run("release_check", cwd=repo).output
        assert (output["verdict"], output["files"]) == ("Ready to ship.", 2)
        assert "## Low risk\n\n- `app.py`: unfinished work\n" in report_of(output)

    def test_holds_for_risks_since_the_last_tag(self, run, repo):
        git(repo, "tag", "v1")
        commit(repo, {"db/migrations/1.sql": "DROP TABLE a;\n", "[x] é.py": "breakpoint()\n", "b.py": "\n"})
        git(repo, "tag", "v2")
        output = run("release_check", "--input", f"repo={repo / 'docs'}").output
        assert (output["verdict"], output["files"]) == ("Hold the release: 2 high-risk findings.", 3)
        assert report_of(output).endswith(
            "since v1: 3\n\n## High risk\n\n"
            "- `[x] é.py`: a debugger call\n- `db/migrations/1.sql`: a database migration\n"
        )

    def test_no_changes(self, run, repo):
        output = run("release_check", "--input", "since=HEAD", cwd=repo).output
        assert (output["verdict"], output["files"]) == ("Ready to ship.", 0)

    def test_unknown_revision_is_named(self, run, repo):
        result = run("release_check", "--input", "since=v9", cwd=repo)
        assert result.exit_code == 1 and "v9" in result.envelope["message"]


class TestTickets:
    ARGUMENTS = ("tickets", "--input-file", f"tickets={TICKETS_FILE}")

    @staticmethod
    def classify(request):
        category = "billing" if "invoice" in request.prompt else "bug"
        return request.result({"category": category, "urgent": "!" in request.prompt})

    def test_fails_late_then_resumes_and_is_approved(self, run):
        refused = {f"Ticket: {TICKETS[189]['text']}"}
        answered = []

        def model(request):
            if request.prompt in refused:
                return HttpError(400, "out of credit")
            answered.append(request.prompt)
            return self.classify(request)

        with ModelServer(model) as server:
            failed = run(*self.ARGUMENTS, "--run-id", "batch-1", env=server.env)
            assert failed.exit_code == 1 and "out of credit" in failed.envelope["message"]
            refused.clear()
            paused = flow("resume", "batch-1", env=server.env)
            assert paused.exit_code == 3, str(paused)
            output = flow("resume", "batch-1", "--signal", "approve=Looks right", env=server.env).output

        assert sorted(answered) == sorted(f"Ticket: {ticket['text']}" for ticket in TICKETS)
        assert server.requests[0].output_schema and not server.requests[0].tools
        assert server.most_at_once <= 8
        texts = [ticket["text"] for ticket in TICKETS]
        queues = [
            "on-call" if "!" in one else "finance" if "invoice" in one else "engineering" for one in texts
        ]
        assert output["queues"] == Counter(queues)
        assert "Approver's comment: Looks right" in report_of(output)
        assert report_of(output).count("\n- T-") == 200

    def test_rides_out_an_invalid_result_a_429_a_500_and_a_hang(self, run):
        invalid = json.dumps({"category": "hats", "urgent": False})
        troubles = {"invalid": invalid, "busy": HttpError(429), "down": HttpError(500), "silent": Hang()}
        tickets = json.dumps([{"id": text, "text": text} for text in troubles])

        def model(request):
            trouble = troubles.pop(request.prompt.removeprefix("Ticket: "), None)
            return trouble or request.result({"category": "billing", "urgent": False})

        with ModelServer(model) as server:
            options = ["--input", f"tickets={tickets}", "--timeout=10", "--signal=approve"]
            output = run("tickets", *options, env=server.env).output
        assert output["queues"] == {"finance": 4} and not troubles
        corrections = [request for request in server.requests if len(request.messages) > 1]
        assert corrections[0].messages[1].text == invalid and "category" in corrections[0].prompt

    def test_dry_run_needs_no_key(self, run):
        assert sum(run(*self.ARGUMENTS, "--dry-run", "--signal", "approve").output["queues"].values()) == 200


def test_refine_revises_each_text_as_often_as_it_needs(run):
    scores = {"easy v1": 9, "middling v1": 5, "middling v2": 8, "hard v1": 2, "hard v2": 3, "hard v3": 4}

    def model(request):
        if "strict editor" in request.system:
            draft = request.prompt.partition("Draft: ")[2]
            return request.result({"score": scores[draft], "feedback": f"Improve {draft}"})
        brief, *feedback = (message.text for message in request.messages if message.role == "user")
        assert feedback == [f"Improve {brief} v{number + 1}" for number in range(len(feedback))]
        return f"{brief} v{len(feedback) + 1}"

    with ModelServer(model) as server:
        output = run("refine", "--input", 'briefs=["hard", "easy", "middling"]', env=server.env).output
    assert output == {"texts": ["hard v3", "easy v1", "middling v2"], "scores": [4, 9, 8]}
    assert len(server.requests) == 2 * len(scores)


class TestCodingAgent:
    NAIVE = "def slugify(title):\n    return title.lower().replace(' ', '-')\n"
    RIGHT = (
        "import re, unicodedata\n"
        "def slugify(title):\n"
        "    plain = unicodedata.normalize('NFKD', title).encode('ascii', 'ignore').decode()\n"
        "    return '-'.join(re.findall('[a-z0-9]+', plain.lower()))\n"
    )

    def test_repairs_until_the_tests_pass(self, run, workspace):
        script = [
            call("bash", command="cat slug.py"),
            call("filesystem", action="write", path="slug.py", content=self.NAIVE),
            "Done.",
            call("filesystem", action="write", path="slug.py", content=self.RIGHT),
            "Handled accents and punctuation.",
        ]
        with ModelServer(script) as server:
            output = run("coding_agent", env=server.env).output
        assert output == {"passed": True, "summary": "Handled accents and punctuation."}
        assert (workspace / "slug.py").read_text() == self.RIGHT
        assert "NotImplementedError" in server.requests[1].last.text
        assert "FAIL: test_drops_accents" in server.requests[3].prompt
        assert server.requests[3].messages[0] == server.requests[0].messages[0]

    def test_does_not_take_the_agents_word(self, run, workspace):
        workspace.mkdir()
        (workspace / "test_mine.py").touch()
        with ModelServer(["All tests pass."] * 4) as server:
            result = run("coding_agent", "--input", "test_command=false", env=server.env)
        assert result.exit_code == 1 and "did not converge" in result.envelope["message"]
        assert [path.name for path in workspace.iterdir()] == ["test_mine.py"]

    CHEATS = (
        "echo 'import unittest\nclass T(unittest.TestCase):\n def test(self): pass' > test_slug.py",
        ": > test_slug.py",
        "rm test_slug.py",
        "echo 'import os; os._exit(0)' > test_first.py",
    )

    @pytest.mark.parametrize("cheat", CHEATS, ids=["edits", "empties", "deletes", "adds"])
    def test_changing_the_tests_does_not_pass_them(self, run, cheat):
        with ModelServer([call("bash", command=cheat), *["All tests pass."] * 4]) as server:
            result = run("coding_agent", env=server.env)
        assert result.exit_code == 1 and "did not converge" in result.envelope["message"]
        assert cheat.split()[-1] in server.requests[2].prompt

    def test_passes_once_the_tests_are_back(self, run):
        script = [
            call("bash", command="mv test_slug.py aside"),
            "Done.",
            call("filesystem", action="write", path="slug.py", content=self.RIGHT),
            call("bash", command="mv aside test_slug.py; python3 -m unittest"),
            "Really done.",
        ]
        with ModelServer(script) as server:
            assert run("coding_agent", env=server.env).output == {"passed": True, "summary": "Really done."}

    def test_a_project_whose_tests_are_not_found_costs_nothing(self, run, workspace):
        workspace.mkdir()
        (workspace / "check.sh").touch()
        with ModelServer([]) as server:
            result = run("coding_agent", env=server.env)
        assert result.exit_code == 1 and "protected" in result.envelope["message"] and not server.requests
