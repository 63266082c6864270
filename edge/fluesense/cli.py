"""The `fluesense` command. Subcommands load only when called, so that it starts quickly."""

import atexit
import copy
import gc
import inspect
import os
import pkgutil
from functools import cache
from typing import Any, get_args

import click

from fluesense.commands import COMMANDS
from fluesense.console import expand_wildcards, language, set_up_output
from fluesense.errors import EXIT_BAD_INPUT, InputError, strerror
from fluesense.memory_limit import address_limit, run_watched
from fluesense.messages import Language, _, said, text_of, translated


class BadInput(click.ClickException):
    exit_code = EXIT_BAD_INPUT

    def __init__(self, message: str) -> None:
        super().__init__(said(message, language()))


def _choose_language(context: click.Context, _option: click.Parameter, chosen: Language | None) -> None:
    if chosen:
        context.meta["language"] = chosen
        for each in (context.command, *context.command.params):
            if isinstance(each, click.Command | click.Option) and each.help:
                each.help = translated(inspect.cleandoc(each.help), chosen)


def _with_language(command: click.Command) -> click.Command:
    """A copy, since choosing a language rewrites its help."""
    command = copy.copy(command)
    command.params = [copy.copy(each) for each in command.params]
    click.option(
        "--language",
        type=click.Choice(get_args(Language)),
        envvar="FLUESENSE_LANGUAGE",
        is_eager=True,
        expose_value=False,
        callback=_choose_language,
        help="Of what is written for people; JSON and CSV stay the same.",
    )(command)
    return click.help_option("-h", "--help", is_eager=False, help="Show this message and exit.")(command)


@cache
def _added_commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    tables = (entry.load() for entry in entry_points(group="fluesense.commands"))
    return {name: place for table in tables for name, place in table.items()}


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        set_up_output()
        # On Windows click would expand the values of options too, and even those in quotes.
        return super().main(*args, **options, windows_expand_args=False)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if (
            command
            and name not in COMMANDS
            and not {"-h", "--help"} & {*words}
            and (limit := address_limit())
        ):
            ctx.exit(run_watched(args, limit))
        return name, command, expand_wildcards(command, words) if command else words

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_added_commands(), *COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        place = COMMANDS.get(cmd_name) or _added_commands().get(cmd_name)
        return _with_language(pkgutil.resolve_name(place)) if place else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(error.message) from error
        except click.BadParameter as error:
            if language() == "en" or not error.param:
                raise
            name = error.param.get_error_hint(error.ctx or ctx)
            if isinstance(error, click.MissingParameter):
                raise BadInput(_("{name} is missing; see --help", name=name)) from error
            raise BadInput(
                _("{name} cannot take this value ({cause}); see --help", name=name, cause=error.message)
            ) from error
        except MemoryError as error:
            raise BadInput(_("not enough memory; close other programs, or use less data")) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = error.filename2 or error.filename
            raise BadInput(
                _("{place}: {fault}", place=place, fault=strerror(error)) if place else text_of(error)
            ) from error
        except ModuleNotFoundError as error:
            if ctx.invoked_subcommand in COMMANDS:
                raise
            raise BadInput(
                _(
                    "`fluesense {invoked_subcommand}` needs {name}, which a gateway install lacks; use the "
                    'workstation, or run pip install ".[trainer]" in the Fluesense folder',
                    invoked_subcommand=ctx.invoked_subcommand,
                    name=error.name,
                )
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fluesense")
def main() -> None:
    """Soft sensors for flue-gas treatment: from a historian export to PLC registers."""
    # No command gains from BLAS threads, and idle ones spin beside a gateway that may be scanning.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # collecting every module's objects at exit is a fifth of a short command
