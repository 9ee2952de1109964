# Temporal's own command, whose `server start-dev` the Temporal tests run on loopback.
if ! command -v temporal >/dev/null; then
    micromamba create --yes --quiet --prefix "$CI_TOOLS/temporal" --channel conda-forge temporalio-cli
    mkdir -p "$CI_TOOLS/bin"
    ln -sf "$CI_TOOLS/temporal/bin/temporal" "$CI_TOOLS/bin/temporal"
    export PATH="$CI_TOOLS/bin:$PATH"
fi
