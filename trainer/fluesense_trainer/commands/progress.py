"""Progress lines on stderr."""

import logging

import click

from fluesense.messages import Language, said


class _ToStderr(logging.Handler):
    def __init__(self, language: Language) -> None:
        super().__init__()
        self._language = language

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, tuple):
            record.args = tuple(said(each, self._language) for each in record.args)
        click.echo(f"{record.relativeCreated / 1000:6.1f} s  {record.getMessage()}", err=True)


def show_progress(language: Language = "en") -> None:
    log = logging.getLogger("fluesense_trainer")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_ToStderr(language)], False
