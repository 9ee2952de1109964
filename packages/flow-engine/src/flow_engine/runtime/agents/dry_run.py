"""Answer for every agent without calling a model or a CLI."""

from __future__ import annotations

from ..activations import Activation
from ..environment import Environment
from ..errors import NodeError
from ..samples import sample_of
from ..values import Values


class DryRun:
    def replaces(self, path: str, kind: str) -> bool:
        return kind == "agent"

    def answer(self, activation: Activation, environment: Environment) -> Values:
        step = activation.step
        model = step.fields.get("model") or step.fields.get("backend")
        text = f"DRYRUN:{model or step.model_choice(activation.frame.defaults).model or ''}"
        samples = {name: sample_of(port.schema, text) for name, port in step.outputs.items()}
        for name, sample in samples.items():
            if sample is None and not step.outputs[name].nullable:
                raise NodeError(
                    f"a dry run cannot make up a value for {name!r}; add 'examples' to its schema"
                )
        return samples
