"""The ticket example against a real model."""

import shutil

import nox

from tasks.common import run_pytest


@nox.session(default=False)
def local_model(session: nox.Session) -> None:
    """Run the ticket example on SmolLM2-135M. Needs llama-server, or micromamba to install it."""
    server = shutil.which("llama-server") or session.cache_dir.resolve() / "llama.cpp/bin/llama-server"
    if not shutil.which(server):
        options = ["--yes", f"--prefix={session.cache_dir.resolve() / 'llama.cpp'}", "--channel=conda-forge"]
        session.run("micromamba", "create", *options, "llama.cpp=*=cpu*", external=True, silent=True)

    model = session.cache_dir.resolve() / "smollm2.gguf"
    if not model.exists():
        session.install("gguf", "huggingface-hub", "numpy", "safetensors")
        session.run("python", "tests/local_model/smollm_to_gguf.py", str(model))

    session.env.update(LOCAL_MODEL_SERVER=str(server), LOCAL_MODEL_FILE=str(model))
    run_pytest(session, "-m", "slow", "--capture=no", "tests/local_model")
