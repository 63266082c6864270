"""The one edit of the site file that a running gateway takes at once: a sensor's going to shadow."""

import logging

from fluesense.config import read_toml_text
from fluesense.errors import InputError
from fluesense.files import stamp
from fluesense.gateway.engine import Engine
from fluesense.messages import Message, _
from fluesense.site.schema import load_site
from fluesense.site.shadows import shadowed_in

log = logging.getLogger(__name__)


class SiteWatch:
    def __init__(self, engine: Engine) -> None:
        self.problem: Message | None = None
        self._engine, self._path = engine, engine.site.path
        self._stamp: object = ()  # the file may have been saved since the gateway read it
        self._has_looked = False

    def look(self) -> None:
        """Only the step toward safety is taken, and even from a file that is half edited."""
        if (now := stamp(self._path)) == self._stamp:
            return
        shadowed: set[str] = set()
        try:
            shadowed = shadowed_in(read_toml_text(self._path, _("site file")))
            self._stamp = now  # a failed read is tried again
            sensors = load_site(self._path).sensors
        except InputError as error:
            live = self._put_in_shadow(shadowed)
            self._say(
                _(
                    "the site file has a fault, and would stop the next start: {fault}. NOT in shadow: "
                    "{live}",
                    fault=error.message,
                    live=", ".join(live) or "-",
                )
            )
        else:
            live = self._put_in_shadow({name for name, entry in sensors.items() if entry.shadow})
            removed = [name for name in live if name not in sensors]
            self._say(
                _(
                    "no longer in the site file, but NOT in shadow until the gateway is restarted: {live}",
                    live=", ".join(removed),
                )
                if removed
                else None
            )
            if self._has_looked:
                log.info(
                    _(
                        "{path} has changed; all but shadow = true takes effect at the next start",
                        path=self._path,
                    )
                )
        self._has_looked = True

    def _put_in_shadow(self, names: set[str]) -> list[str]:
        """Returns the sensors that are still live."""
        for name, publisher in self._engine.publishers.items():
            if name in names and not publisher.shadow:
                self._engine.put_in_shadow(publisher)
                log.info(_("sensor {name} is in shadow from now on", name=name))
        return [name for name, publisher in self._engine.publishers.items() if not publisher.shadow]

    def _say(self, problem: Message | None) -> None:
        if problem and problem != self.problem:
            log.error("%s", problem)
        self.problem = problem
