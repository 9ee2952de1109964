"""A stand-in for the user's systemd, and a reader of unit files."""

import codecs
import os
import re
import subprocess
from pathlib import Path

from .command import Result

_SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = --user ] || exit 64
shift
echo "$*" >> calls
for unit; do :; done
if [ -e "fail-$1" ]; then rm "fail-$1"; echo "Failed to $1: out of luck" >&2; exit 1; fi
case "$1" in
    is-active | is-enabled) test -e "${1#is-}/$unit"; exit ;;
    show-environment | daemon-reload) exit 0 ;;
esac
[ -e "$XDG_CONFIG_HOME/systemd/user/$unit" ] || { echo "Unit $unit not found." >&2; exit 5; }
case "$1" in
    enable) touch "enabled/$unit" ;;
    disable) rm -f "enabled/$unit" ;;
    start | restart) touch "active/$unit" ;;
    stop) rm -f "active/$unit" ;;
    *) exit 64 ;;
esac
"""
_LOGINCTL = '#!/bin/sh\nif [ -e "$(dirname "$0")/linger" ]; then echo Linger=yes; else echo Linger=no; fi\n'


class FakeSystemd:
    """Put `folder` first on PATH. It keeps track of units, and starts no process."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("enabled", "active"):
            (folder / name).mkdir(parents=True)
        (folder / "calls").touch()
        for name, text in (("systemctl", _SYSTEMCTL), ("loginctl", _LOGINCTL)):
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)

    def fail_once(self, verb):
        (self.folder / f"fail-{verb}").touch()

    def units(self, state):
        return sorted(file.name for file in (self.folder / state).iterdir())

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()


def unit_files(pattern="*"):
    return sorted(Path(os.environ["XDG_CONFIG_HOME"], "systemd/user").glob(pattern))


def settings_in(unit, key):
    return re.findall(f"^{key}=(.*)$", unit.read_text(), re.MULTILINE)


def _words(value):
    assert "%" not in value.replace("%%", ""), "systemd would expand a specifier"
    found = re.findall(r'"((?:[^"\\]|\\.)*)"|(\S+)', value.replace("%%", "%"))
    return [os.fsdecode(codecs.escape_decode((quoted or bare).encode())[0]) for quoted, bare in found]


def command_of(unit, key="ExecStart"):
    (line,) = settings_in(unit, key)
    assert "$" not in line.replace("$$", ""), "systemd would expand a variable"
    return [word.replace("$$", "$") for word in _words(line)]


def environment_of(unit):
    """The unit's own variables, and a home; nothing of the test's."""
    pairs = [word.split("=", 1) for line in settings_in(unit, "Environment") for word in _words(line)]
    return {"HOME": os.environ["XDG_CACHE_HOME"], **dict(pairs)}


def start_unit(unit, key="ExecStart", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    return subprocess.Popen(
        command_of(unit, key), env=environment_of(unit), cwd="/", stdin=subprocess.DEVNULL, **options
    )


def finish(process):
    stdout, stderr = process.communicate(timeout=100)
    return Result(process.returncode, stdout, stderr)


def run_unit(unit, key="ExecStart"):
    return finish(start_unit(unit, key))
