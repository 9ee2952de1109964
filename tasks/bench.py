"""The benchmark."""

import nox

from tasks.common import ENGINE_EXTRAS, PACKAGES, group


def install_peers(session: nox.Session) -> str:
    """Give the other engines an environment of their own, on the same Python; returns its interpreter."""
    folder = session.cache_dir.resolve() / "peers"
    python = str(folder / "bin/python")
    session.run("uv", "venv", "--quiet", "--clear", f"--python={session.bin}/python", str(folder))
    session.run("uv", "pip", "install", "--quiet", f"--python={python}", *group("peers"))
    return python


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Time Flow and its peers. After `--`, name some parts, or add --write to refresh docs/performance.md."""
    # Not editable, and with bytecode: start-up is timed as users have it.
    session.env["UV_COMPILE_BYTECODE"] = "1"
    suffix = {"flow-engine": f"[{','.join(ENGINE_EXTRAS)}]"}
    session.install("uv", *group("bench"), *(f"{each}{suffix.get(each.name, '')}" for each in PACKAGES))
    names = [argument for argument in session.posargs if not argument.startswith("-")]
    peers = [f"--peers-python={install_peers(session)}"] if "peers" in names or not names else []
    session.run("python", "-m", "benchmarks", *peers, *session.posargs)
