"""Text that means something to Mermaid, Graphviz, XML, a terminal or Textual, and a workflow made of it."""

from itertools import pairwise

from support.documents import TEXT, document, edge, script, when

AWKWARD = [
    *(
        "end",
        "graph",
        "subgraph x",
        "class",
        "click a call f()",
        "direction TB",
        "a-->b",
        "A",
        "a",
        "a b",
        "a_b",
    ),
    *('say "hi"', "it's", "a|b", "[x]", "[/]", "[b]x", "(y)", "{z}", "a;b", "#35;", "%% c", "%%{init: {}}%%"),
    *("<b>x</b>", "<script>x</script>", "</svg>", "]]>", "<!--", "&amp;", "&nope;", "\\N", "back\\", "a\\nb"),
    *(
        "`tick`",
        "**bold**",
        "_it_",
        "1. one",
        "- item",
        "$$x$$",
        "fa:fa-car",
        "style x:#f;",
        ":::c",
        "---",
        "@{ }",
    ),
    *(
        "two\nlines",
        "\t",
        " ",
        "\x00",
        "\x1b[31m",
        "\u202eright",
        "\ud800",
        "日本語",
        "é",
        "e\u0301",
        "🙂",
        "x" * 300,
    ),
]


def awkward_workflow():
    """A chain with each text as an id, and as the constant of the guard that leads to it."""
    nodes = [script(name, "return 'x'", None, {"v": TEXT}) for name in AWKWARD]
    edges = [edge(a, b, when=when("v", "equals", b.replace("{{", ""))) for a, b in pairwise(AWKWARD)]
    return document(nodes, edges, name='--- "x": <b>%%{a}%%\n')
