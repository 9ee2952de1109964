"""Handle each key only when the one before it has had its effect.

Textual sends a key to whatever has the focus as it arrives. Over a slow link keys arrive in bursts, and the
letters meant for a dialog that is about to open would be taken as commands, `d` for delete among them.
"""

from __future__ import annotations

import asyncio

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

_TRIPS = 3  # from the focused widget up to the app: for the key, for its action, and for what that posts


class OrderedApp(App[None]):
    def __init__(self) -> None:
        super().__init__()
        self.waiting_keys: asyncio.Queue[events.Event] = asyncio.Queue()
        self._released: events.Event | None = None

    def on_ready(self) -> None:
        self.run_worker(self._release_keys(), group="keys")

    async def on_event(self, event: events.Event) -> None:
        if (
            isinstance(event, events.Key | events.Paste)
            and not event.is_forwarded
            and event is not self._released
        ):
            self.waiting_keys.put_nowait(event)
        else:
            await super().on_event(event)

    async def _release_keys(self) -> None:
        while True:
            self._released = await self.waiting_keys.get()
            self.post_message(self._released)
            await _drain(self)
            for _ in range(_TRIPS):
                for node in (self.focused or self.screen).ancestors_with_self if self.screen_stack else ():
                    await _drain(node)
            self.waiting_keys.task_done()


async def _drain(pump: MessagePump) -> None:
    """Wait until it has handled the messages that it has now, or has closed."""
    reached: asyncio.Future[None] = asyncio.Future()
    if pump.is_running and pump.call_later(reached.set_result, None):
        closed = [] if isinstance(pump, App) else [pump.task]  # the app's end cancels this worker
        await asyncio.wait([reached, *closed], return_when=asyncio.FIRST_COMPLETED)
