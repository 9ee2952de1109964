"""Change files and systemd so that either everything happens or nothing does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from flow_schema import write_atomically

from .errors import SchedulingError
from .launcher.locks import locked
from .places import xdg_folder
from .systemd import systemctl

_PATIENCE_SECONDS = 600


class Changes:
    """`actions` says what was done or, in a dry run, what would be."""

    def __init__(self, undoing: ExitStack, *, dry_run: bool) -> None:
        self.dry_run = dry_run
        self.actions: list[str] = []
        self._undoing = undoing

    def do(self, description: str, action: Callable[[], object]) -> None:
        self.actions.append(description)
        if not self.dry_run:
            action()

    def on_failure(self, undo: Callable[[], object]) -> None:
        """Undoings run last to first, and one that fails does not keep the others from running."""

        def attempt() -> None:
            with suppress(OSError, SchedulingError):
                undo()

        if not self.dry_run:
            self._undoing.callback(attempt)

    def make_folder(self, folder: Path) -> None:
        if not self.dry_run and not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir(mode=0o700)
            self.on_failure(folder.rmdir)

    def write(self, file: Path, text: str, *, show: bool = False) -> None:
        self.make_folder(file.parent)
        self._restore_on_failure(file)
        description = f"write {file}" + (f"\n\n{text}" if show else "")
        self.do(description, partial(write_atomically, file, text.encode()))

    def remove(self, file: Path) -> None:
        if file.exists():
            self._restore_on_failure(file)
            self.do(f"remove {file}", file.unlink)

    def systemctl(self, *arguments: str) -> None:
        self.do(" ".join(["systemctl", "--user", *arguments]), partial(systemctl, *arguments))

    def _restore_on_failure(self, file: Path) -> None:
        self.on_failure(partial(write_atomically, file, file.read_bytes()) if file.exists() else file.unlink)


@contextmanager
def one_at_a_time(*, dry_run: bool) -> Iterator[None]:
    """Keep other commands from changing schedules meanwhile."""
    if dry_run:
        yield
        return
    folder = xdg_folder("XDG_DATA_HOME")  # locking a folder that is there anyway leaves nothing behind
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder, patience=_PATIENCE_SECONDS) as lock:
        if lock is None:
            raise SchedulingError("another `flow scheduling` command is still at work")
        yield


@contextmanager
def all_or_nothing(*, dry_run: bool) -> Iterator[Changes]:
    with ExitStack() as undoing:
        yield Changes(undoing, dry_run=dry_run)
        undoing.pop_all()
