"""Find `join: all` nodes that can never run because they need both sides of a branch.

A *fact* is a question about one source's result, with its answer. A node that needs two different answers to
one question is dead. Sets of facts are bit masks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import reduce
from operator import and_

from ..conditions import ParsedCondition, ParsedLogic, parse_condition
from ..draft import Draft
from ..expressions import ExpressionError, paths_in
from ..loops import bits_of
from ..model import IN, Edge, Node

_Fact = tuple[tuple[str, Hashable], Hashable]


def check_branches(draft: Draft, order: list[str]) -> None:
    facts = _Facts(draft)
    if not facts.rivals:
        return
    needs: dict[str, int] = defaultdict(int)
    for node in map(draft.nodes.__getitem__, order):
        edges = [edge for edge in draft.incoming[node.id] if not edge.is_loop]
        if node.joins_any:
            routes = [
                needs[edge.source] | facts.when_live[edge.position] for edge in edges if edge.source != IN
            ]
            if routes and len(edges) == len(draft.incoming[node.id]):
                needs[node.id] = reduce(and_, routes)
            continue
        rescued = {edge.source for edge in edges if edge.when == "failed"}
        parts = [facts.when_live[edge.position] for edge in _indispensable(node, draft.incoming[node.id])]
        for source in {edge.source for edge in edges}:
            parts += [needs[source], 0 if source in rescued else facts.when_done(source)]
        needed = 0
        for part in sorted(parts, key=int.bit_count, reverse=True):
            if needed and (split := facts.contradiction(needed, part & ~needed)):
                message = f"{node.id!r} can never run: it needs branches of {split!r} that exclude each other"
                draft.report.error(
                    "graph-incomplete", ("nodes", node.position), message, 'set "join": "any" on it'
                )
                needed = 0
                break
            needed |= part
        needs[node.id] = needed


def _indispensable(node: Node, edges: list[Edge]) -> Iterator[Edge]:
    """The edges that must be live for a `join: all` node to run."""
    feeds = Counter(name for edge in edges for name in edge.map.values())
    forward = [edge for edge in edges if not edge.is_loop]
    gates = Counter(edge.source for edge in forward if edge.when and not edge.map)
    from_nodes = sum(edge.source != IN for edge in forward)
    required = {port.name for port in node.inputs.values() if port.required}
    for edge in forward:
        if (
            (edge.source != IN and from_nodes == 1)
            or (not edge.map and gates[edge.source] == 1)
            or any(name in required and feeds[name] == 1 for name in edge.map.values())
        ) and edge.when:
            yield edge


class _Facts:
    """Numbers the facts whose question has more than one answer somewhere in the workflow."""

    def __init__(self, draft: Draft) -> None:
        by_edge = {edge.position: list(_edge_facts(draft, edge)) for edge in draft.edges if edge.when}
        answers: dict[tuple[str, Hashable], set[Hashable]] = defaultdict(set)
        for facts in by_edge.values():
            for question, answer in facts:
                answers[question].add(answer)
                answers[question[0], "outcome"].add("done")
        self._bit: dict[_Fact, int] = {}
        self.rivals: list[tuple[str, int]] = []
        for question, known in answers.items():
            if len(known) > 1:
                everyone = ((1 << len(known)) - 1) << len(self.rivals)
                for answer in known:
                    self._bit[question, answer] = len(self.rivals)
                    self.rivals.append((question[0], everyone))
        self.when_live: dict[int, int] = defaultdict(
            int, {at: self._mask(facts) for at, facts in by_edge.items()}
        )

    def _mask(self, facts: list[_Fact]) -> int:
        return sum(1 << self._bit[fact] for fact in set(facts) if fact in self._bit)

    def when_done(self, source: str) -> int:
        return self._mask([((source, "outcome"), "done")])

    def contradiction(self, needed: int, added: int) -> str | None:
        """The source about which the added facts disagree with the needed ones."""
        return next((self.rivals[bit][0] for bit in bits_of(added) if self.rivals[bit][1] & needed), None)


def _edge_facts(draft: Draft, edge: Edge) -> Iterator[_Fact]:
    yield (edge.source, "outcome"), "failed" if edge.when == "failed" else "done"
    if edge.when == "failed":
        return
    for other in draft.outgoing[edge.source] if edge.when == "else" else [edge]:
        if isinstance(other.when, dict):
            with suppress(ExpressionError):
                condition = parse_condition(other.when, draft.source_ports(edge))
                for question, answer in _condition_facts(condition, holds=other is edge):
                    yield (edge.source, question), answer


def _condition_facts(condition: ParsedCondition, holds: bool) -> Iterator[tuple[Hashable, Hashable]]:
    if isinstance(condition, ParsedLogic):
        yield condition, holds
        if condition.operator in ("not", "and" if holds else "or"):
            for inner in condition.conditions:
                yield from _condition_facts(inner, holds != (condition.operator == "not"))
        return
    value, text = (_meaning(side) for side in (condition.value, condition.text))
    yield (condition.operator, value, text), holds
    if (
        holds
        and condition.operator == "equals"
        and bool(paths_in(condition.value)) != bool(paths_in(condition.text))
    ):
        yield (value, text) if paths_in(condition.value) else (text, value)


def _meaning(operand: tuple[object, ...] | float) -> Hashable:
    """An operand without its spelling: `{{ n }}` is `{{ $.n }}`, and "8.0" may equal 8."""
    if not isinstance(operand, tuple):
        return operand
    if all(isinstance(part, str) for part in operand):
        with suppress(ValueError):
            return float("".join(map(str, operand)))
    return tuple(part[1:] if isinstance(part, tuple) else part for part in operand)
