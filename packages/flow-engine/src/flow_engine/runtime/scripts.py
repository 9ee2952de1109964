"""Script nodes: call a Python function with its own copy of the inputs, and check what it returns."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import CoroutineType
from typing import Any

from .activations import Activation
from .environment import Environment
from .errors import NodeError, describe_error
from .modules import INLINE_FILE, FolderModules
from .plan import ModelChoice, Step
from .ports import ValuePort, is_plain_schema, read_result, schema_types
from .values import Values, copy_value

_ZEROS = {"string": "", "integer": 0, "number": 0.0, "boolean": False, "array": [], "object": {}}
# The flags of inspect, without the time that importing it takes.
IS_COROUTINE = 0x80
_IS_GENERATOR = 0x20 | 0x200
_loading = threading.RLock()


class ScriptContext:
    """The `ctx` that a script receives."""

    __slots__ = ("_activation", "_environment")

    def __init__(self, activation: Activation, environment: Environment) -> None:
        self._activation = activation
        self._environment = environment

    @property
    def step(self) -> int:
        return self._activation.number

    @property
    def node_id(self) -> str:
        return self._activation.step.id

    @property
    def workflow_name(self) -> str:
        return self._activation.frame.plan.name

    @property
    def workspace(self) -> Path:
        return self._environment.workspace

    @property
    def allow_paths(self) -> tuple[Path, ...]:
        return tuple(map(Path, self._environment.settings.allow_paths))

    @property
    def confined(self) -> bool:
        return self._environment.settings.confined

    @property
    def run_id(self) -> str | None:
        return self._environment.run_id

    @property
    def round(self) -> int:
        return self._activation.round

    @property
    def index(self) -> int | None:
        return self._activation.index

    @property
    def attempt(self) -> int:
        return self._activation.attempt

    @property
    def key(self) -> str:
        """Names this activation of this run, the same across retries and resumes."""
        return self._environment.key_of(self._activation)


class ScriptWork:
    def __init__(self, step: Step, modules: FolderModules, function_name: str | None) -> None:
        self.lane = "thread"
        self._step, self._modules, self._function_name = step, modules, function_name
        self._function: Callable[..., Any] | None = None
        self._fallbacks: Values = {}
        self._copiers = {name: _copier(port) for name, port in step.inputs.items() if port.exact is None}

    def sources(self) -> list[str]:
        fields = self._step.fields
        if "run" in fields:
            return self._modules.sources_of(fields["run"])
        return self._modules.sources_of_inline(fields["code"])

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        with _loading:
            if self._function is None:
                self._function = self._load(environment)

    def _load(self, environment: Environment) -> Callable[..., Any]:
        fields = self._step.fields
        try:
            with (environment.confinement or nullcontext)():
                if "run" in fields:
                    function = self._modules.resolve(fields["run"])
                else:
                    function = getattr(self._modules.load_inline(fields["code"]), self._function_name or "")
        except (Exception, SystemExit) as error:
            raise NodeError(f"cannot load {fields.get('run', 'its code')}: {self._explain(error)}") from error
        if (
            "run" in fields
            or not callable(function)
            or not all(port.required for port in self._step.inputs.values())
        ):
            self._read_signature(function)
        if code_flags(function) & _IS_GENERATOR:
            raise NodeError(
                "its function has a `yield`, so calling it would run nothing; return a value instead"
            )
        if code_flags(function) & IS_COROUTINE:
            self.lane = "loop"
        return function  # type: ignore[no-any-return]

    def _read_signature(self, function: Any) -> None:
        import inspect

        try:
            signature = inspect.signature(function)
            signature.bind(None, **self._step.inputs)
        except (TypeError, ValueError) as error:
            ports = ", ".join(["ctx", *self._step.inputs])
            raise NodeError(
                f"{self._step.fields.get('run', 'the function')} cannot take ({ports}): {error}"
            ) from None
        defaulted = {name for name, each in signature.parameters.items() if each.default is not each.empty}
        self._fallbacks = {
            name: _fallback(port)
            for name, port in self._step.inputs.items()
            if not port.required and name not in defaulted
        }

    def perform(self, activation: Activation, environment: Environment) -> Any:
        inputs = self._fallbacks | activation.inputs if self._fallbacks else activation.inputs
        if self._copiers:
            inputs = {
                name: self._copiers.get(name, copy_value)(each) if type(each) in (list, dict) else each
                for name, each in inputs.items()
            }
        assert self._function
        try:
            if environment.confinement is None:
                result = self._function(ScriptContext(activation, environment), **inputs)
            else:
                with environment.confinement():
                    result = self._function(ScriptContext(activation, environment), **inputs)
        except BaseException as error:
            raise self._explain(error) from error
        if type(result) is not CoroutineType:
            return read_result(self._step.outputs, result)
        if self.lane == "loop":
            return self._await(result, environment)
        import asyncio  # a plain decorator around an async function

        return asyncio.run(self._await(result, environment))

    async def _await(self, coroutine: Any, environment: Environment) -> Values:
        try:
            with (environment.confinement or nullcontext)():
                result = await coroutine
        except BaseException as error:
            raise self._explain(error) from error
        return read_result(self._step.outputs, result)

    def _explain(self, error: BaseException) -> NodeError:
        """The error with the last line of the workflow's own code that it passed, and a traceback."""
        import traceback

        # In a generated module this file is the whole runtime, and lies in the workflow's folder.
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        folder = str(self._modules.folder)
        own = [f for f in frames if f.filename == INLINE_FILE or f.filename.startswith(folder + "/")]
        own = [frame for frame in own if "site-packages" not in frame.filename[len(folder) :]]
        if "run" not in self._step.fields:
            own = [frame for frame in own if frame.filename == INLINE_FILE] or own
        place = ""
        for frame in (own or (frames[:1] if self._function else []))[-1:]:
            file = "" if frame.filename == INLINE_FILE else frame.filename.removeprefix(folder + "/") + ", "
            place = f" ({file}line {frame.lineno})"
        lines = self._step.fields.get("code", "").split("\n")
        shown = [
            (f.filename, f.lineno or 0, f.name, "".join(lines[(f.lineno or 1) - 1 :][:1]).strip())
            if f.filename == INLINE_FILE
            else f
            for f in frames
        ]
        trace = "".join(
            ["Traceback:\n", *traceback.format_list(shown), *traceback.format_exception_only(error)]
        )
        return NodeError(self._modules.tidy(describe_error(error)) + place, self._modules.tidy(trace))


def code_flags(function: object) -> int:
    return getattr(getattr(function, "__code__", None), "co_flags", 0)


def _copier(port: ValuePort) -> Callable[[Any], Any]:
    """A list that can hold only scalars needs no deep copy."""
    is_list = port.types == ["array"] and is_plain_schema(port.schema) and "default" not in port.schema
    items = schema_types(port.schema.get("items", {})) if is_list else []
    return list.copy if items and not {"array", "object"}.intersection(items) else copy_value


def _fallback(port: ValuePort) -> Any:
    """What an optional input without a value gives a function that has no default for it."""
    if "default" in port.schema:
        return port.schema["default"]
    return None if port.nullable or not port.types else _ZEROS[port.types[0]]
