"""The file that lists the installed schedules."""

from __future__ import annotations

import json
from typing import NamedTuple

from flow_engine.runtime.errors import name_hint

from .errors import SchedulingError
from .launcher.schedule import FORMAT, Schedule
from .places import registry_file


class Registry(NamedTuple):
    """`revision` goes up with each change, so that the listener can say which one it has reached."""

    revision: int
    schedules: dict[str, Schedule]

    @property
    def hooks(self) -> list[Schedule]:
        return [schedule for schedule in self.schedules.values() if schedule.listen]

    def find(self, name: str) -> Schedule:
        if name not in self.schedules:
            raise SchedulingError(f"there is no schedule {name!r}{name_hint(name, self.schedules)}")
        return self.schedules[name]

    def with_schedule(self, name: str, schedule: Schedule | None) -> Registry:
        others = {key: each for key, each in self.schedules.items() if key != name}
        return Registry(self.revision + 1, others | ({name: schedule} if schedule else {}))

    def text(self) -> str:
        schedules = {name: self.schedules[name]._asdict() for name in sorted(self.schedules)}
        return json.dumps({"format": FORMAT, "revision": self.revision, "schedules": schedules}, indent=2)


def read_registry() -> Registry:
    file = registry_file()
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] > FORMAT:
            raise SchedulingError(f"{file} was written by a newer Flow (format {stored['format']}): upgrade")
        schedules = {name: Schedule(**fields) for name, fields in stored["schedules"].items()}
        return Registry(stored["revision"], schedules)
    except FileNotFoundError:
        return Registry(0, {})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SchedulingError(
            f"the registry {file} is damaged ({error}): move it aside, and install the schedules again"
        ) from None
