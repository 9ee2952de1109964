"""The graph's rules in the plainest form: one node at a time, rescanning everything at each step.

It shares no code with the engine, and covers what `random_graphs` makes.
"""

import asyncio
import inspect
from types import SimpleNamespace


class Failed(Exception):
    pass


def reference_run(document, inputs=None):
    """The output, the addresses of contained failures and whether a loop ran out; or raises `Failed`."""
    run = _Run(document, document["state"] | (inputs or {}))
    while run.step():
        pass
    assert set(run.status) == {"$in", *run.nodes}, "the run stalled"
    return run.output(), run.failed, run.ran_out


def _holds(condition, ports):
    ((operator, operand),) = condition.items()
    if operator == "not":
        return not _holds(operand, ports)
    return ports["v"] > operand["text"] if operator == "gt" else ports["v"] < operand["text"]


def _guard(edge):
    return edge["while"]["cond"] if "while" in edge else edge.get("when")


class _Run:
    def __init__(self, document, inputs):
        self.nodes = {node["id"]: node for node in document["nodes"]}
        self.edges = document["edges"]
        self.back = [edge for edge in self.edges if "loop" in edge or "while" in edge]
        self.forward = [edge for edge in self.edges if edge not in self.back and edge["to"] != "$output"]
        self.passes = {edge["to"]: self._pass(edge["to"]) for edge in self.back}
        self.status, self.ports, self.past = {}, {}, {}  # `past` is all that a node or decision came after
        self.ended, self.carried, self.fired, self.firings, self.rounds = {}, {}, {}, {}, {}
        self.writes, self.failed, self.ran_out = [], set(), False
        self._settle("$in", "done", inputs, set())

    def _below(self, name):
        return {name}.union(*(self._below(edge["to"]) for edge in self.forward if edge["from"] == name))

    def _sources(self, head):
        return {edge["from"] for edge in self.back if edge["to"] == head}

    def _pass(self, head):
        sources = self._sources(head)
        body = {name for name in self._below(head) if self._below(name) & sources}
        return self._below(head) - (set().union(*map(self._below, sources)) - body)

    def _nested(self, head):
        others = set(self.passes) - {head}
        return [inner for inner in others if {inner, *self._sources(inner)} <= self.passes[head]]

    def _is_live(self, edge):
        source, guard = edge["from"], _guard(edge)
        if guard == "failed" or self.status[source] != "done":
            return guard == "failed" and self.status[source] == "failed"
        if guard == "else":
            rivals = [_guard(other) for other in self.edges if other["from"] == source]
            return not any(isinstance(rival, dict) and _holds(rival, self.ports[source]) for rival in rivals)
        return guard is None or _holds(guard, self.ports[source])

    def step(self):
        for name in self.nodes.keys() - self.status.keys():
            before = {edge["from"] for edge in self.forward if edge["to"] == name}
            loops = [
                head for head, members in self.passes.items() if before & members and name not in members
            ]
            if before <= self.status.keys() and set(loops) <= self.ended.keys():
                pasts = [self.past[each] for each in before] + [self.ended[head] for head in loops]
                self._visit(name, self.fired.get(name, set()).union(*pasts))
                return True
        for head in self.passes.keys() - self.ended.keys():
            if self.passes[head] <= self.status.keys() and set(self._nested(head)) <= self.ended.keys():
                self._decide(head)
                return True
        return False

    def _decide(self, head):
        edges = [edge for edge in self.back if edge["to"] == head]
        live = list(filter(self._is_live, edges))
        if self.nodes[head]["join"] == "all" and live != edges:
            live = []
        bound = {id(edge): (edge.get("loop") or edge["while"])["max"] for edge in edges}
        spent = [edge for edge in live if self.firings.get(id(edge), 0) == bound[id(edge)]]
        if any("while" in edge for edge in spent):
            raise Failed
        firing = [edge for edge in live if edge not in spent]
        past = set().union(*(self.past[name] for name in self.passes[head]))
        if not firing or (spent and self.nodes[head]["join"] == "all"):
            self.ended[head] = past
            self.ran_out |= bool(spent)
            return
        for name in self.passes[head]:
            del self.status[name]
            self.carried.pop(name, None)
        self.carried[head], self.fired[head] = [(edge, self.ports[edge["from"]]) for edge in firing], past
        for edge in self.back:
            if edge["from"] in self.passes[head]:
                self.ended.pop(edge["to"], None)
            if edge["to"] in self._nested(head):
                self.firings.pop(id(edge), None)
            if edge in firing:
                self.firings[id(edge)] = self.firings.get(id(edge), 0) + 1

    def _visit(self, name, past):
        node = self.nodes[name]
        edges = [edge for edge in self.forward if edge["to"] == name]
        live = [(edge, self.ports[edge["from"]]) for edge in edges if self._is_live(edge)]
        looped = self.carried.get(name, [])
        inputs = {to: ports[key] for edge, ports in live + looped for key, to in edge["map"].items()}
        before = {edge["from"] for edge in edges} - {"$in"}
        reached = {edge["from"] for edge, _ in live} - {"$in"}
        if node["join"] == "any":
            runs = not before or reached or looped
        else:
            gates = {edge["from"] for edge in edges if "when" in edge and not edge["map"]}
            required = {port["name"] for port in node.get("inputs", ()) if port["required"]}
            runs = all(self.status[each] == "done" or each in reached for each in before)
            runs = runs and (not before or reached) and gates <= reached and required <= inputs.keys()
        if not runs:
            return self._settle(name, "skipped", {}, past)
        self.rounds[name] = self.rounds.get(name, 0) + 1
        address = name if self.rounds[name] == 1 else f"{name}#{self.rounds[name]}"
        failed_before, ran_out_before = set(self.failed), self.ran_out
        try:
            if any("fan_out" in edge for edge in edges):
                return self._settle(name, "done", self._fan_out(node, address, inputs), past)
            return self._settle(name, "done", self._call(node, address, inputs), past)
        except Failed:
            rescued = any(edge["from"] == name and edge.get("when") == "failed" for edge in self.edges)
            if node.get("on_error") != "isolate" and not rescued:
                raise
            self.failed, self.ran_out = failed_before | {address}, ran_out_before
            return self._settle(name, "failed", {}, past)

    def _fan_out(self, node, address, inputs):
        if "seed" not in inputs:
            raise Failed
        results = []
        for index, item in enumerate(inputs["seed"]):
            try:
                results.append(self._call(node, f"{address}[{index}]", inputs | {"seed": item}))
            except Failed:
                if node.get("on_error") != "drop_item":
                    raise
                self.failed.add(f"{address}[{index}]")
        return {"v": [result["v"] for result in results]}

    def _call(self, node, address, inputs):
        if "subflow" in node:
            output, failed, ran_out = reference_run(node["subflow"], inputs)
            self.failed |= {f"{address}/{inner}" for inner in failed}
            self.ran_out |= ran_out
            return output
        if "seed" not in inputs:
            raise Failed
        zeros = {port["name"]: [] if "items" in port["schema"] else 0 for port in node["inputs"]}
        exec(node["code"], namespace := {})
        try:
            result = namespace["step"](SimpleNamespace(attempt=2), **zeros | inputs)
            return asyncio.run(result) if inspect.iscoroutine(result) else result
        except ValueError:
            raise Failed from None

    def _settle(self, name, status, ports, past):
        event = object()
        if name != "$in":
            past = past | self.past["$in"]
        self.status[name], self.ports[name], self.past[name] = status, ports, past | {event}
        for position, edge in enumerate(self.edges):
            if edge["from"] == name and edge["to"] == "$output" and self._is_live(edge):
                self.writes += [(to, position, ports[key], event, past) for key, to in edge["map"].items()]

    def output(self):
        followed = {(key, event) for key, *_, past in self.writes for event in past}
        standing = [write for write in self.writes if (write[0], write[3]) not in followed]
        return {key: value for key, _, value, *_ in sorted(standing, key=lambda write: write[1])}
