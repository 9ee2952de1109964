"""Find, before the first node, what would stop a later one: imports, keys, programs, tools and skills."""

from __future__ import annotations

from .environment import Environment
from .errors import NodeError, WorkflowExecutionError
from .plan import ModelChoice, Plan


def prepare_run(environment: Environment) -> None:
    plan, settings = environment.plan, environment.settings
    if settings.confined:
        from .confinement import confine

        confine(environment)
    if settings.dry_run and environment.stand_in is None and any(plan.steps_of("agent")):
        from .agents.dry_run import DryRun

        environment.stand_in = DryRun()
    problems: dict[str, str] = {}
    _prepare_plan(environment, plan, "", environment.defaults_for(plan, ModelChoice()), set(), problems)
    if problems:
        raise WorkflowExecutionError(
            "; ".join(f"node {path!r}: {problem}" for problem, path in problems.items())
        )


def _prepare_plan(
    environment: Environment,
    plan: Plan,
    prefix: str,
    defaults: ModelChoice,
    seen: set[tuple[Plan, ModelChoice]],
    problems: dict[str, str],
) -> None:
    stand_in = environment.stand_in
    if (plan, defaults) in seen:
        return
    seen.add((plan, defaults))
    all_loaded = True
    for kind, steps in plan.by_kind.items():
        for step in () if kind == "script" and plan.scripts_loaded else steps:
            path = prefix + step.name
            if stand_in and stand_in.replaces(path, kind):
                all_loaded &= kind != "script"
            elif step.child:
                inner = environment.defaults_for(step.child, defaults)
                _prepare_plan(environment, step.child, path + "/", inner, seen, problems)
            elif step.work:
                try:
                    step.work.prepare(environment, defaults)
                except NodeError as error:
                    problems.setdefault(str(error), path)
    plan.scripts_loaded |= all_loaded and not problems
