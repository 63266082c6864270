from pathlib import Path

import click

from fluesense.console import echo
from fluesense.messages import _


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def workbench(folder: Path, port: int, no_browser: bool) -> None:
    """Do the whole job in a browser, from the exports in FOLDER to the gateway's files."""
    import webbrowser
    from threading import Thread

    from fluesense_trainer.workbench.server import listen, server_for

    with listen(port) as listener:
        folder.mkdir(parents=True, exist_ok=True)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        echo(
            _(
                "The workbench is at {address} with the files of {folder}; Ctrl-C stops it",
                address=address,
                folder=folder.resolve(),
            )
        )
        if not no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server_for(folder).run([listener])
