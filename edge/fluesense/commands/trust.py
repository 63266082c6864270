from pathlib import Path

import click

from fluesense.console import echo, language
from fluesense.messages import _, said


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("name", metavar="[DEVICE]", required=False)
@click.option("--fingerprint", help="Pin only a certificate with this SHA-1 or SHA-256, and do not ask.")
@click.option("--yes", is_flag=True, help="Pin whatever the server shows, if nothing is pinned for it yet.")
@click.option(
    "--certificate",
    type=click.Path(path_type=Path),
    help="The server's certificate as a file, if it takes only secure connections.",
)
def trust(
    site_file: Path, name: str | None, fingerprint: str | None, yes: bool, certificate: Path | None
) -> None:
    """Make the gateway's OPC UA certificate, and pin a server's."""
    from fluesense.drivers.opcua.driver import needing_asyncua
    from fluesense.drivers.opcua.keys import OpcUaDevice
    from fluesense.errors import InputError, nearest
    from fluesense.site.schema import load_site

    def agrees(replaces: bool) -> bool:
        if replaces:
            echo(_("It is NOT the one that was pinned before."))
        try:
            return (yes and not replaces) or click.confirm(
                said(_("Is that what the server's own tool shows?"), language())
            )
        except click.Abort:
            return False

    devices = {
        each: keys
        for each, keys in load_site(site_file).devices.items()
        if isinstance(keys, OpcUaDevice) and keys.security != "none"
    }
    if name is None and len(devices) == 1:
        [name] = devices
    if name is None or name not in devices:
        raise InputError(
            _(
                "{site_file}: name an OPC UA device that has security; {remedy}",
                site_file=site_file,
                remedy=nearest(name or "", devices),
            )
        )
    with needing_asyncua():
        from fluesense.drivers.opcua import trust as trusting

    for line in trusting.trust(name, devices[name], site_file.parent, fingerprint, agrees, certificate):
        echo(line)
