"""What holds for the layout of any graph."""

import json
import random
from collections import defaultdict
from itertools import combinations, pairwise

import pytest

from flow_cli.diagrams.layout import grid_layout, layout
from flow_cli.diagrams.text import Drawing
from support.random_graphs import random_workflow


def tangle(seed):
    """Any edges at all: cycles, repeats, and ends that do not exist."""
    dice = random.Random(seed)
    names = [f"n{'x' * dice.randrange(9)}{number}" for number in range(dice.randint(1, 12))]
    extras = [{}, {}, {}, {"when": "else"}, {"when": "failed"}, {"loop": {"max": 2}}, {"fan_out": "xs"}]
    edges = [
        {"from": dice.choice([*names, "$in"]), "to": dice.choice([*names, "$output", "gone"])}
        | dice.choice(extras)
        for _ in range(dice.randint(0, 20))
    ]
    return {"nodes": [{"id": name} for name in names], "edges": edges}


def cells_of(route):
    for (x, y), (to_x, to_y) in pairwise(route.points):
        assert x == to_x or y == to_y
        for column in range(min(x, to_x), max(x, to_x) + 1):
            for row in range(min(y, to_y), max(y, to_y) + 1):
                yield column, row, x == to_x


def area_of(box):
    return {(box.x + x, box.y + y) for x in range(box.width + 1) for y in range(box.height + 1)}


@pytest.mark.parametrize("make", [random_workflow, tangle])
def test_edges_join_their_boxes_and_nothing_is_hidden(make):
    for seed in range(120):
        document = make(seed)
        picture = grid_layout(document, captions=seed % 2 == 0)
        areas = {box.id: area_of(box) for box in picture.boxes}
        assert not any(a & b for a, b in combinations(areas.values(), 2)), seed
        assert [route.position for route in picture.routes] == list(range(len(document["edges"])))
        covered = set().union(*areas.values())
        sharing = defaultdict(list)
        for route in picture.routes:
            first, *_, last = route.points
            assert first in areas[route.source] and last in areas[route.target], seed
            assert {cell[:2] for cell in cells_of(route)} & covered == {first, last}, seed
            for cell in set(cells_of(route)):
                sharing[cell].append(route)
        for routes in sharing.values():  # lines merge only where no reader could follow the wrong one
            assert len({each.source for each in routes}) == 1 or len({each.target for each in routes}) == 1, (
                seed
            )
        drawing = Drawing(picture)
        text = "\n".join("".join(piece for piece, _ in drawing.line(y)) for y in range(drawing.height))
        assert all(box.title in text for box in picture.boxes), seed
        assert all(line in text for route in picture.routes for line in route.label), seed


@pytest.mark.parametrize(
    "document",
    [
        None,
        [],
        {},
        {"nodes": 3},
        {"nodes": [1, {}, {"id": 2}, {"id": "a", "type": []}], "edges": [{"from": "a"}]},
    ],
)
def test_any_value_has_a_layout(document):
    picture = json.loads(json.dumps(layout(document).to_json()))
    assert picture["routes"] == [] and {box["id"] for box in picture["boxes"]} <= {"a"}


@pytest.mark.parametrize(
    "more",
    [
        lambda i, size: [("$in", i), (i, "$output")],
        lambda i, size: [(i, size - 1 - i)] * (2 * i < size - 1),
        lambda i, size: [("$in", i), (random.Random(i).randrange(i + 1), i)],
    ],
    ids=["boundaries", "nested spans", "random spans"],
)
def test_the_size_of_a_picture_grows_linearly(more):
    def corners(size):
        pairs = [*pairwise(range(size)), *(pair for i in range(size) for pair in more(i, size))]
        edges = [{"from": str(source), "to": str(target)} for source, target in pairs]
        picture = grid_layout({"nodes": [{"id": str(i)} for i in range(size)], "edges": edges})
        return picture.height + sum(len(route.points) for route in picture.routes)

    assert corners(2_000) < 12 * corners(200)
