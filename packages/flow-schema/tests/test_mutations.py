"""Damaged documents get only diagnostics, and the published JSON Schema agrees with the loader."""

import copy
import json
import random

import jsonschema
import pytest

from flow_schema import WorkflowValidationError, parse_workflow, read_source, workflow_json_schema
from support.command import REPOSITORY
from support.random_graphs import random_workflow

EXAMPLES = [path for path in sorted(REPOSITORY.glob("examples/*/*.toml")) if ".test." not in path.name]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 10**30, "", " ", "$in", "$output", "else", "failed", "\x00", "\ud800"),
    *(
        "{{",
        "{{ $..x[?(@.a >)] }}",
        "$.v[*]",
        "$",
        "a:b",
        "(",
        "array",
        "#/nowhere",
        "#",
        [],
        [[]],
        [None],
        {},
    ),
    *({"": {}}, {"type": []}, {"$ref": "#"}, {"not": {}}, {"max": 0}, {"pattern": "("}, {"nodes": []}),
]
PUBLISHED = jsonschema.Draft202012Validator(workflow_json_schema())
FIELD_NAMES = sorted(set(json.dumps(workflow_json_schema()).split('"')[1::2]))


def slots_of(value):
    """Every container and key within a value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots_of(value[key])


def mutate(content, dice):
    slots = list(slots_of(content))
    (container, key), (donor, donor_key) = dice.choice(slots), dice.choice(slots)
    value = copy.deepcopy(dice.choice([dice.choice(ODD_VALUES), donor[donor_key]]))
    action = dice.randrange(4)
    if action == 0:
        del container[key]
    elif action == 1 and isinstance(container, list):
        container.append(copy.deepcopy(container[key]))
    elif action == 1:
        container[dice.choice([name for name in FIELD_NAMES if " " not in name])] = value
    else:
        container[key] = value


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_document_gets_only_diagnostics(seed):
    dice = random.Random(seed)
    originals = [(random_workflow(seed), None), *((read_source(path).document, path) for path in EXAMPLES)]
    for _ in range(300):
        content, path = copy.deepcopy(dice.choice(originals))
        for _ in range(dice.randint(1, 3)):
            mutate(content, dice)
        try:
            parse_workflow(json.dumps(content), path=path)
        except WorkflowValidationError as error:
            problems = error.errors
        else:
            PUBLISHED.validate(content)
            continue
        assert problems and all(each.code and each.message for each in problems)


def test_the_published_schema_is_valid_and_takes_every_example():
    jsonschema.Draft202012Validator.check_schema(workflow_json_schema())
    assert EXAMPLES
    for path in EXAMPLES:
        PUBLISHED.validate(read_source(path).document)


@pytest.mark.parametrize(
    "content",
    [
        {},
        {"nodes": [{"id": "a", "promt": "Hi"}]},
        {"nodes": [{"id": "a", "join": "some"}]},
        {"nodes": [{"id": "a"}], "edges": [{"from": "a"}]},
        {"nodes": [{"id": "a"}], "edges": [{"from": "a", "to": "a", "when": {"over": {}}}]},
    ],
)
def test_the_published_schema_refuses_a_wrong_form(content):
    assert not PUBLISHED.is_valid(content)
