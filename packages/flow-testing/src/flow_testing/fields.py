"""Every field of a suite file: its form and what it is for."""

from __future__ import annotations

from flow_schema.shapes import Either, ListOf, MapOf, Name, Number, Record, Shape

STUB_SECTIONS = {"agent": "agents", "subflow": "subflows", "human": "humans", "script": "scripts"}
"""The key of a case under which each type of node is stubbed."""

SELECTORS = ("when", "index", "round", "attempt")
OUTCOMES = ("success", "error", "paused")

_TEXT = Name()
_OBJECT = Shape("an object", "object")
_COUNT = Number(0, 10**15, whole=True)
_ORDINAL = Number(1, whole=True)
_DESCRIPTION = {"description": (Shape("text", "string"), "A note for readers.")}

_RULE = Record(
    {
        "when": (_OBJECT, "Applies if this is a deep subset of the call's inputs."),
        "index": (_COUNT, "Applies at this position of a fan-out, from 0."),
        "round": (_ORDINAL, "Applies to this activation of the node, from 1."),
        "attempt": (_ORDINAL, "Applies to this attempt, from 1."),
        "then": (_OBJECT, "The values of the output ports."),
        "error": (_TEXT, "Fail the call with this message."),
        "tokens": (_COUNT, "What the call counts towards 'max_tokens'."),
        **_DESCRIPTION,
    }
)
_STUBS = MapOf(Either("an object of output ports, or a list of rules", _OBJECT, ListOf(_RULE, filled=True)))

_EXPECT = Record(
    {
        "success": (Shape("true", "boolean"), "The run completes. This is the default outcome."),
        "error": (_TEXT, "The run fails with a message that contains this."),
        "paused": (_TEXT, "The run waits at this human node."),
        "output": (_OBJECT, "A deep subset of the run's output."),
        "calls": (MapOf(_COUNT), "The number of finished activations, by node."),
        "prompts": (MapOf(_TEXT), "Text that one of its rendered prompts contains, by node."),
    }
)

CASE = Record(
    {
        "name": (_TEXT, "Unique within the suite."),
        **_DESCRIPTION,
        "inputs": (_OBJECT, "The workflow's inputs."),
        "signals": (
            Either("a list of names, or an object of answers by name", ListOf(_TEXT), _OBJECT),
            "Signals, each of which answers every request of its name.",
        ),
        "answers": (_OBJECT, "Answers to single requests, by request id."),
        "max_tokens": (_COUNT, "The token ceiling."),
        "run_scripts": (
            Shape("true or false", "boolean"),
            "If false, no script runs: like an agent, each that is called needs a stub.",
        ),
        **{key: (_STUBS, f"Stubs for {kind} nodes, by id.") for kind, key in STUB_SECTIONS.items()},
        "expect": (_EXPECT, "What must come of the run."),
    }
)

SUITE = Record(
    {
        "workflow": (
            Either("a path or an inline workflow", _TEXT, _OBJECT),
            "What is tested. By default, the workflow with the suite's name.",
        ),
        **_DESCRIPTION,
        "cases": (ListOf(CASE, filled=True, gaps=True), "The cases."),
    },
    required=("cases",),
    lenient=True,
)
