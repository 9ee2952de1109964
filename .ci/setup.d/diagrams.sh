# Graphviz draws SVG pictures, and npm fetches Mermaid's parser.
for program in dot:graphviz npm:npm; do
    if ! command -v "${program%:*}" >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${program#*:}"
    fi
done
