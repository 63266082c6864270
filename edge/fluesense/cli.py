"""The `fluesense` command. Subcommands load only when called, so that it starts quickly."""

import atexit
import gc
import io
import pkgutil
import sys
from functools import cache
from typing import Any

import click

from fluesense.commands import COMMANDS
from fluesense.errors import EXIT_BAD_INPUT, InputError


class BadInput(click.ClickException):
    exit_code = EXIT_BAD_INPUT


@cache
def _added_commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    tables = (entry.load() for entry in entry_points(group="fluesense.commands"))
    return {name: place for table in tables for name, place in table.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_added_commands(), *COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        place = COMMANDS.get(cmd_name) or _added_commands().get(cmd_name)
        return pkgutil.resolve_name(place) if place else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = error.filename2 or error.filename
            raise BadInput(f"{place}: {error.strerror}" if place else str(error)) from error
        except ModuleNotFoundError as error:
            if ctx.invoked_subcommand in COMMANDS:
                raise
            raise BadInput(
                f"`fluesense {ctx.invoked_subcommand}` needs {error.name}, which a gateway install lacks; "
                'run pip install ".[trainer]" in the Fluesense folder'
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fluesense")
def main() -> None:
    """Soft sensors for flue-gas treatment: from a historian export to PLC registers."""
    atexit.register(gc.freeze)  # collecting every module's objects at exit is a fifth of a short command
    # A Western Windows console cannot show a Chinese tag name, which must not end the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
