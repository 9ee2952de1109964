"""Seeded random workflows of script nodes, with guards, joins, failures, loops, fan-outs and subflows.

Every node mixes all that it receives into one number, so a wrong or missing value changes the output.
"""

import random

from flow_schema import WorkflowValidationError, parse_workflow
from support.documents import INT, array, document, edge, script, subflow, when


def random_workflow(seed):
    """A valid document whose run is decided by the seed alone. Its one input, `seed`, has a default."""
    dice = random.Random(seed)
    return _valid(lambda: _Sketch(dice, 0).document())


def _valid(make):
    while True:
        candidate = make()
        try:
            parse_workflow(candidate)
        except WorkflowValidationError as error:
            # Chance may join branches that exclude each other, or tangle two loops.
            if {each.code for each in error.errors} - {"graph-incomplete", "invalid-loop"}:
                raise
        else:
            return candidate


class _Sketch:
    def __init__(self, dice, depth):
        self.dice, self.depth = dice, depth
        self.nodes, self.edges = [], []
        self.below = {}  # each node and all that it leads to
        self.lists = set()  # the fan workers, whose `v` is a list

    def document(self):
        names = [f"n{number}" for number in range(self.dice.randint(2, 4 if self.depth else 8))]
        plans = {name: self._plan(name, names[:index]) for index, name in enumerate(names)}
        for _ in range(self.dice.choice([0, 1, 1, 2, 2, 3])):
            self._add_loop(plans)
        self.nodes = [self._node(name, plan) for name, plan in plans.items()]
        self.edges.append(edge("$in", "$output", "seed:v"))
        for name in names:
            self.edges.append(edge(name, "$output", f"v:{name}"))
            if name not in self.lists and self.chance(0.4):
                self.edges.append(edge(name, "$output", "v", **self._guard(name, 0.3)))
        self.dice.shuffle(self.nodes)
        self.dice.shuffle(self.edges)
        limits = {key: self.dice.choice([0, 0, 1, 2]) for key in ("max_concurrency", "fan_max_concurrency")}
        state = {"seed": self.dice.randrange(100)}
        return document(self.nodes, self.edges, state=state, in_schema={"seed": INT}, **limits)

    def chance(self, probability):
        return self.dice.random() < probability

    def _guard(self, source, probability):
        if source in self.lists or not self.chance(probability):
            return {}
        condition = when("v", self.dice.choice(["gt", "lt"]), self.dice.choice([20, 50, 80]))
        return {"when": self.dice.choice([condition, condition, condition, {"not": condition}, "else"])}

    def _plan(self, name, earlier):
        """Choose a node's kind and add the edges into it."""
        plan = {"inputs": {}, "join": "any" if self.chance(0.35) else "all", "is_subflow": False}
        sources = self.dice.sample(earlier, min(len(earlier), self.dice.choice([0, 1, 1, 1, 2, 2, 3])))
        self.below[name] = {name}
        for reach in self.below.values():
            if reach.intersection(sources):
                reach.add(name)
        if sources and self.chance(0.25):
            self.lists.add(name)
            plan["is_subflow"] = self.depth < 2 and self.chance(0.3)
            source = sources.pop()
            port = "v" if source in self.lists else "items"
            self.edges.append(edge(source, name, f"{port}:seed", fan_out=port))
        elif self.depth < 2 and self.chance(0.15):
            plan["is_subflow"] = True
            source = sources.pop() if sources and sources[-1] not in self.lists else "$in"
            self.edges.append(edge(source, name, "seed" if source == "$in" else "v:seed"))
        else:
            self.edges.append(edge("$in", name, "seed"))
        plan["inputs"]["seed"] = INT
        for source in sources:
            self._connect(source, name, plan)
        return plan

    def _connect(self, source, name, plan):
        if source not in self.lists and self.chance(0.1):
            self.edges.append(edge(source, name, when="failed"))
        elif plan["is_subflow"] or self.chance(0.2):
            self.edges.append(edge(source, name, **self._guard(source, 0.6)))
        elif plan["join"] == "any" and source not in self.lists:
            plan["inputs"]["merged?"] = INT
            self.edges.append(edge(source, name, "v:merged", **self._guard(source, 0.4)))
        else:
            optional = "?" * (plan["join"] == "any" or self.chance(0.4))
            plan["inputs"][source + optional] = array(INT) if source in self.lists else INT
            self.edges.append(edge(source, name, f"v:{source}", **self._guard(source, 0.3)))

    def _add_loop(self, plans):
        head = self.dice.choice(list(plans))
        source = self.dice.choice(sorted(self.below[head]))
        is_taken = any(each["from"] == source and each["to"] == head for each in self.edges)
        if is_taken or source in self.lists or head in self.lists:
            return
        condition = when("v", self.dice.choice(["gt", "lt"]), self.dice.choice([30, 50, 70]))
        if self.chance(0.2):
            bound = {"while": {"cond": condition, "max": 6}}
        else:
            bound = {"when": condition, "loop": {"max": self.dice.randint(1, 3)}}
        self.edges.append(edge(source, head, "v:seed", **bound))

    def _node(self, name, plan):
        fields = {"join": plan["join"]}
        may_fail = self.chance(0.25)
        if may_fail and name in self.lists:
            fields["on_error"] = self.dice.choice(["drop_item", "drop_item", "isolate"])
        elif may_fail:
            fields["on_error"] = "isolate"
        if plan["is_subflow"]:
            child = _valid(lambda: _Sketch(self.dice, self.depth + 1).document())
            child["in_schema"]["items"], child["state"]["items"] = array(INT), [3, 1]
            child["edges"].append(edge("$in", "$output", "items"))
            return subflow(name, child, **fields)
        values = ", ".join(port.removesuffix("?") for port in plan["inputs"])
        lines = [
            f"parts = [n for part in [{values}] for n in (part if isinstance(part, list) else [part])]",
            f"v = (sum((at + 3) * 7 * n for at, n in enumerate(parts)) + {self.dice.randrange(100)}) % 101",
        ]
        if may_fail:
            lines.append("if v % 3 == 0:\n    raise ValueError(f'{v} is unlucky')")
        if self.chance(0.1):
            fields["retry"] = {"max": 1}
            lines.append("if ctx.attempt == 1 and v % 2:\n    raise OSError('try again')")
        lines.append("return {'v': v, 'items': [(v + 17 * at) % 101 for at in range(v % 4)]}")
        outputs = {"v": INT, "items": array(INT)}
        return script(name, "\n".join(lines), plan["inputs"], outputs, is_async=self.chance(0.3), **fields)
