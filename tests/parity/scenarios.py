"""What every engine is given: the conformance cases, the examples and the random graphs."""

import shutil

from parity.harness import Scenario, writing
from support.command import REPOSITORY
from support.conformance import VALID_CASES
from support.documents import save
from support.git import commit
from support.model_server import call
from support.random_graphs import random_workflow

CONFORMANCE = [Scenario(case.name, case.write, tuple(case.arguments), case.check) for case in VALID_CASES]


def random_graphs(count):
    return [
        Scenario(f"seed-{seed}", lambda folder, seed=seed: save(folder, random_workflow(seed)))
        for seed in range(count)
    ]


def succeeds(result):
    assert result.output


def ends_with(exit_code, message):
    def check(result):
        assert result.exit_code == exit_code and message in result.envelope["message"], str(result)

    return check


def gives(**output):
    def check(result):
        assert result.output == output

    return check


def case(name, document, check, *arguments, files=None, **more):
    return Scenario(name, writing(document, files), arguments, check, **more)


def _example(name, *arguments, variant="", check=succeeds, model=None, repository=None):
    def write(folder):
        ignored = shutil.ignore_patterns("runtime", "__pycache__")
        shutil.copytree(REPOSITORY / "examples" / name, folder, dirs_exist_ok=True, ignore=ignored)
        if repository:
            commit(folder.parent / "repository", repository)
        return folder / "workflow.toml"

    return Scenario(name + variant, write, arguments, check, model)


def _classify(request):
    category = "billing" if "invoice" in request.prompt else "bug"
    return request.result({"category": category, "urgent": "!" in request.prompt})


def _write_and_judge(request):
    if "submit_result" in request.tools or request.output_schema:
        return request.result({"score": 9 if "v2" in request.prompt else 4, "feedback": "Shorter"})
    asked = [message.text for message in request.messages if message.role == "user"]
    return f"{asked[0]} v{len(asked)}"


_TICKETS = "--input-file=tickets=source/tickets.jsonl"
_CHANGES = {"app.py": "breakpoint()\n", "docs/café.md": "TODO\n"}
_EDITS = [
    call("bash", command="echo 1"),
    call("filesystem", action="write", path="done", content=""),
    "Done.",
]

EXAMPLES = [
    _example("release_check", "--input=repo=repository", repository=_CHANGES),
    _example("tickets", _TICKETS, "--signal=approve=Fine", model=_classify),
    _example("tickets", _TICKETS, "--dry-run", variant="-dry", check=ends_with(3, "approve")),
    _example("refine", '--input=briefs=["tea", "rain"]', model=_write_and_judge),
    _example("coding_agent", "--input=test_command=test -e done", model=_EDITS),
]
