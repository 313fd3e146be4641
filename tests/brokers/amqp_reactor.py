"""Runs the tests' own AMQP servers."""

from proton.handlers import IOHandler
from proton.reactor import Container


class SocketHandler(IOHandler):
    """Proton's own handler ends the process if a socket closes just as its heartbeat is due."""

    def on_selectable_expired(self, event):
        if not event.selectable.is_terminal:
            super().on_selectable_expired(event)


def serve(handler):
    Container(handler, global_handler=SocketHandler()).run()
