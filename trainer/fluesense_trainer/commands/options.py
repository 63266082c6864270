"""Options that several commands share."""

import click

good_flags_option = click.option(
    "--good-flags",
    metavar="A,B",
    callback=lambda _context, _option, flags: None if flags is None else flags.replace("，", ",").split(","),
    help="The quality flags of good readings, if a message asks.",
)
