"""The steps of the release check that talk to git or write files."""

import re
import subprocess

PATH_RULES = [
    ("high", "a database migration", r"(^|/)migrations?/"),
    ("high", "a file that usually holds secrets", r"(^|/)(\.env|id_rsa|id_ed25519)$"),
    ("low", "dependencies may have changed", r"(^|/)(pyproject\.toml|package\.json|requirements.*\.txt)$"),
    ("low", "the CI setup changed", r"^\.(ci|github)/"),
]
LINE_RULES = [
    ("high", "an unresolved merge conflict", r"^<{7} "),
    ("high", "a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY-----"),
    ("high", "a debugger call", r"^\s*(breakpoint\(\)|debugger;|pdb\.set_trace\(\))"),
    ("low", "unfinished work", r"(#|//)\s*(TODO|FIXME)\b"),
]


def git(repo, *arguments):
    command = ["git", "-C", repo, "--literal-pathspecs", *arguments]
    done = subprocess.run(command, input="", capture_output=True, encoding="utf-8", errors="surrogateescape")
    if done.returncode:
        raise RuntimeError(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")


def list_changes(ctx, repo, since):
    root = git(repo, "rev-parse", "--show-toplevel")
    head = git(root, "rev-parse", "--verify", "HEAD")
    if not since and git(root, "tag", "--merged", head, "--no-contains", head):
        since = git(root, "describe", "--tags", "--abbrev=0", f"{head}^")
    if since:
        base = git(root, "rev-parse", "--verify", "--end-of-options", since)
    else:
        base = git(root, "hash-object", "-t", "tree", "--stdin")  # The empty tree: every file is new.
    # Deleted files cannot ship anything, so they are left out.
    paths = git(root, "diff", "--name-only", "--diff-filter=d", "-z", base, head).split("\0")[:-1]
    span = {"root": root, "base": base, "head": head, "since": since or "the start", "files": len(paths)}
    return {"span": span, "paths": paths}


def inspect_file(ctx, path, span):
    plain = ["--no-color", "--no-ext-diff", "--unified=0"]
    diff = git(span["root"], "diff", *plain, span["base"], span["head"], "--", path)
    hunks = diff.partition("\n@@")[2]
    added = "\n".join(line[1:] for line in hunks.split("\n") if line.startswith("+"))
    return [
        {"path": path, "risk": risk, "reason": reason}
        for rules, text in ((PATH_RULES, path), (LINE_RULES, added))
        for risk, reason, pattern in rules
        if re.search(pattern, text, re.MULTILINE)
    ]


def write_report(ctx, verdict, span, findings):
    lines = [
        "# Release check",
        "",
        verdict,
        "",
        f"Files added or changed since {span['since']}: {span['files']}",
    ]
    for risk in ("high", "low"):
        if items := [f"- `{one['path']}`: {one['reason']}" for one in findings if one["risk"] == risk]:
            lines += ["", f"## {risk.title()} risk", "", *items]
    report = ctx.workspace / "release-report.md"
    report.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")
    return str(report)
