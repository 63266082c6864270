"""Whether a model may run as a sensor of a site."""

from hashlib import sha256
from pathlib import Path

from fluesense.errors import InputError, about, nearest
from fluesense.files import read_limited
from fluesense.messages import _
from fluesense.model.file import MAX_MODEL_BYTES
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense.site.schema import Site
from fluesense.units import units_differ


def recipe_tags(manifest: Manifest) -> list[str]:
    """Every tag that training the same recipe again would read: dropped inputs and the target too."""
    return list(dict.fromkeys([*manifest.training_tags, *(tag.name for tag in manifest.tags)]))


def has_derived_target(manifest: Manifest) -> bool:
    return bool(manifest.recipe.get("tags", {}).get(manifest.target, {}).get("formula"))


def reagents_of(manifest: Manifest) -> list[str]:
    """The tags that have a block. An absorber's are its pumps and its pH."""
    if manifest.absorber:
        return manifest.absorber.advised
    return [reagent.input for reagent in manifest.advice.reagents] if manifest.advice else []


def block_count(manifest: Manifest) -> int:
    return max(len(reagents_of(manifest)), 1)


def read_model(path: Path) -> bytes:
    return read_limited(path, MAX_MODEL_BYTES, _("model file"))


def load_fitting(site: Site, name: str, loaded: dict[bytes, Sensor] | None = None) -> Sensor:
    """Files with the same content share one model, through `loaded`."""
    loaded = {} if loaded is None else loaded
    with about(f"{site.path}: sensors.{name}.model"):
        content = read_model(site.model_path(name))
        if first := loaded.get(digest := sha256(content).digest()):
            sensor = first.twin()
        else:
            sensor = loaded[digest] = Sensor.from_bytes(content, str(site.model_path(name)))
    check_fit(site, name, sensor.manifest, site.model_path(name))
    return sensor


def load_sensors(site: Site) -> dict[str, Sensor]:
    if not site.sensors:
        raise InputError(
            _('{path}: has no sensor; add [sensors.NAME] with model = "FILE.onnx"', path=site.path)
        )
    loaded: dict[bytes, Sensor] = {}
    return {name: load_fitting(site, name, loaded) for name in site.sensors}


def check_fit(site: Site, name: str, manifest: Manifest, model: Path) -> None:
    entry, place = site.sensors[name], f"sensors.{name}"
    with about(site.path):
        if manifest.period_s is None:
            raise InputError(
                _(
                    "sensors.{name}: {model} was trained on independent cases, so it has no period to scan "
                    'at; add one such as period = "10s" to its recipe and train it again',
                    name=name,
                    model=model,
                )
            )
        if not manifest.accepted and not entry.shadow:
            raise InputError(
                _(
                    "sensors.{name}: {model} was not accepted in training (its report says why); train a "
                    "better one, or watch this one with shadow = true",
                    name=name,
                    model=model,
                )
            )
        try:
            site.check_room(name, block_count(manifest) * (1 + entry.second_block))
        except ValueError as error:
            reagents = ", ".join(reagents_of(manifest))
            raise InputError(
                _(
                    "{model} has a block for each of {reagents}, so {cause}",
                    model=model,
                    reagents=reagents,
                    cause=error.args[0],
                )
            ) from None
        known = recipe_tags(manifest)
        for model_tag, site_tag in entry.tags.items():
            if model_tag not in known and site_tag in known:
                raise InputError(
                    _(
                        '{place}.tags: the model\'s tag comes first; write {site_tag} = "{model_tag}"',
                        place=place,
                        site_tag=site_tag,
                        model_tag=model_tag,
                    )
                )
            # A pair of the site's own tags may be there for the next model, or left from the last.
            if model_tag not in known and model_tag not in site.tags:
                raise InputError(
                    _(
                        "{place}.tags: {model} has no tag {model_tag!r}; {remedy}",
                        place=place,
                        model=model,
                        model_tag=model_tag,
                        remedy=nearest(model_tag, known),
                    )
                )
        for tag in manifest.tags:
            site_name = entry.site_tag(tag.name)
            if site_name not in site.tags:
                raise InputError(
                    _(
                        "sensors.{name}: {model} reads {tag!r}, which [tags] lacks; add it, or map it with "
                        'tags = {{ {tag} = "SITE_TAG" }}: {near}',
                        name=name,
                        model=model,
                        tag=tag.name,
                        near=nearest(tag.name, site.tags),
                    )
                )
            unit = site.tags[site_name].unit
            if units_differ(unit, tag.unit):
                raise InputError(
                    _(
                        'tags.{tag}.unit = "{unit}", but {model} was trained on "{trained}"; convert with '
                        "`scale` and `offset`, and write the model's unit",
                        tag=site_name,
                        unit=unit,
                        model=model,
                        trained=tag.unit,
                    )
                )


def unit_of(site: Site, name: str, manifest: Manifest, tag: str) -> str:
    """Of one of a sensor's tags, by its name in the model. Either file may be the only one to give it."""
    units = [each.unit for each in manifest.tags if each.name == tag]
    if tag == manifest.target:
        units.append(manifest.unit)
    if keys := site.tags.get(site.sensors[name].site_tag(tag)):
        units.append(keys.unit)
    return next(filter(None, units), "")


def descriptions_of(site: Site, name: str, manifest: Manifest) -> dict[str, str]:
    """Of a sensor's tags, by their names in the site."""
    return {site.sensors[name].site_tag(tag): text for tag, text in manifest.descriptions.items()}


def advice_on(site: Site, sensors: dict[str, Sensor]) -> list[str]:
    """What would make the site safer, for `check` to say."""
    read = {site.sensors[name].site_tag(tag) for name, sensor in sensors.items() for tag in sensor.tags}
    devices = dict.fromkeys(tag.device for name, tag in site.tags.items() if name in read)
    old = dict.fromkeys(site.sensors[name].model for name in sensors if sensors[name].manifest.format == 1)
    return [
        *(
            _(
                "devices.{name} has no heartbeat, so a stopped PLC that still answers is noticed late or "
                'never; add heartbeat = {{ tag = "A_COUNTER" }}',
                name=name,
            )
            for name in devices
            if not site.devices[name].heartbeat
        ),
        *(
            _(
                "{model} is a model of format 1. It runs as before; retraining it adds instrument "
                "validation, which names a stuck or drifting instrument",
                model=model,
            )
            for model in old
        ),
    ]


def doubts(site: Site, sensors: dict[str, Sensor]) -> list[str]:
    """What is allowed, but more often a slip than meant."""
    found: list[str] = []
    for name, entry in site.sensors.items():
        if entry.serve is not None and not site.server:
            found.append(_("sensors.{name}.serve has no effect without a [server] section", name=name))
        if not entry.shadow and not entry.write and entry.serve is None:
            found.append(_("sensors.{name} has neither `serve` nor `write`, so no PLC sees it", name=name))
        manifest = sensors[name].manifest
        if entry.site_tag(manifest.target) not in site.tags and not has_derived_target(manifest):
            found.append(
                _(
                    "sensors.{name}: [tags] lacks its target {target!r}, so history cannot retrain it",
                    name=name,
                    target=manifest.target,
                )
            )
    if site.server:
        found += site.server.doubts({name: entry.serve or 0 for name, entry in site.sensors.items()})
    return found + [doubt for driver, wirings in site.wirings().items() for doubt in driver.doubts(wirings)]
