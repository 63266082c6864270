import logging

import click

from fluesense.console import Translating


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"{record.relativeCreated / 1000:6.1f} s  {record.getMessage()}", err=True)


def show_progress() -> None:
    handler = _ToStderr()
    handler.addFilter(Translating())
    log = logging.getLogger("fluesense_trainer")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [handler], False
