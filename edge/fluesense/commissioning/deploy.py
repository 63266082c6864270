"""Puts another model in a sensor's place. A kill at any moment leaves a whole model there, old or new."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fluesense.commissioning.compare import TargetFormula, compare, describe
from fluesense.commissioning.register_map import timeout_s
from fluesense.commissioning.requests import await_answer, new_change, open_journal, with_change
from fluesense.durations import format_duration
from fluesense.errors import InputError
from fluesense.files import remove_parts, replacing
from fluesense.messages import _, joined
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense.site.fit import check_fit, read_model, reagents_of
from fluesense.site.schema import SensorEntry, Site
from fluesense.storage.locks import is_running
from fluesense.storage.models import Change, Journal, ModelComparison, Running, archive, archived
from fluesense.units import units_differ

KEPT_CHANGES = 10  # for each sensor, whose models stay in the archive


class Worse(Exception):
    """The new model is clearly worse on the recorded history."""


class ModelFile(NamedTuple):
    content: bytes
    sensor: Sensor


def deploy(
    site: Site,
    name: str,
    model: Path,
    shared: bool,
    reason: str = "",
    force: bool = False,
    formula: TargetFormula | None = None,
) -> str:
    names = sensors_sharing(site, name, shared)
    new = _verified(site, names, model)
    with open_journal(site) as journal:
        old = _in_service(site, names, new, model)
        comparison, text = _compared(site, names, old, new, formula)
        worse = comparison is not None and comparison.verdict == "worse"
        if worse and not force:
            raise Worse(
                _(
                    "{text}\n{model}: clearly worse, so nothing has changed; --force deploys it all the same",
                    text=text,
                    model=model,
                )
            )
        facts = {"action": "deploy", "reason": reason, "forced": worse, "comparison": comparison}
        return joined(filter(None, [text, _install(site, journal, names, old, new, model, **facts)]), "\n")


def rollback(site: Site, name: str, shared: bool, reason: str = "") -> str:
    """Each call goes one deploy further back."""
    names = sensors_sharing(site, name, shared)
    with open_journal(site) as journal:
        model = archived(site.data_folder, _earlier(site, journal, name))
        new = _verified(site, names, model)
        old = _in_service(site, names, new, model)
        return _install(site, journal, names, old, new, model, action="rollback", reason=reason)


def sensors_sharing(site: Site, name: str, shared: bool) -> list[str]:
    """The sensors that a change of this one's model file would change."""
    path = site.model_path(site.sensor_named(name)).resolve()
    names = [other for other in site.sensors if site.model_path(other).resolve() == path]
    if len(names) > 1 and not shared:
        raise InputError(
            _(
                "{path}: the sensors {names} share {model}; add --shared to change them all, or give "
                "{name} a copy of its own",
                path=site.path,
                names=", ".join(names),
                model=site.model_path(name),
                name=name,
            )
        )
    return names


def _verified(site: Site, names: list[str], model: Path) -> ModelFile:
    content = read_model(model)
    sensor = Sensor.from_bytes(content, str(model))
    for name in names:
        check_fit(site, name, sensor.manifest, model)
    return ModelFile(content, sensor)


def _readable(path: Path) -> ModelFile | None:
    """None if it is absent or damaged. A failed read raises, since the file may be the only copy."""
    content = read_model(path) if path.exists() else b""
    with suppress(InputError):
        return ModelFile(content, Sensor.from_bytes(content))
    return None


def _model_changes(journal: Journal, name: str) -> list[Change]:
    return [c for c in journal.changes if name in c.sensors and c.action != "acknowledge"]


def _earlier(site: Site, journal: Journal, name: str) -> str:
    current = _readable(site.model_path(name))
    checksum = current.sensor.checksum if current else None
    last_run = Running.load(site.data_folder).checksums.get(name)
    changes = _model_changes(journal, name)
    last_known = changes[-1].after if changes else last_run
    if last_known and checksum not in {
        last_known,
        *(change.before for change in changes[-1:] if change.before),
    }:
        return last_known  # the file was overwritten by hand, and going back means undoing that
    standing: list[Change] = []  # the deploys that no rollback has undone
    for change in changes:
        was_cut_short = change is changes[-1] and change.after != checksum
        if change.action == "deploy" and change.before:
            standing.append(change)
        elif standing and change.after == standing[-1].before and not was_cut_short:
            standing.pop()
    for change in reversed(standing):
        if change.after == checksum and change.before:
            return change.before
    raise InputError(
        _(
            "{path}: sensors.{name} has no earlier model to go back to; use `fluesense deploy`",
            path=site.path,
            name=name,
        )
    )


def _in_service(site: Site, names: list[str], new: ModelFile, source: Path) -> ModelFile | None:
    """The model that the PLC knows, whose quantities the new one must keep."""
    folder, old = site.data_folder, _readable(site.model_path(names[0]))
    last_run = Running.load(folder).checksums.get(names[0])
    if last_run and (last_run == new.sensor.checksum or is_running(site.path, folder)):
        old = _readable(archived(folder, last_run)) or old  # its file may have been overwritten by hand
    if old:
        _check_same_quantities(site.sensors[names[0]], old.sensor.manifest, new.sensor.manifest, source)
    return old


def _compared(
    site: Site, names: list[str], old: ModelFile | None, new: ModelFile, formula: TargetFormula | None
) -> tuple[ModelComparison | None, str]:
    """The least favourable of the sensors' comparisons, and all of them in words."""
    comparisons, lines = [], []
    for name in names:
        if old and old.sensor.checksum != new.sensor.checksum:
            try:
                comparisons.append(compare(site, name, old.sensor, new.sensor, formula))
                lines.append(_("{place}: {fault}", place=name, fault=describe(comparisons[-1])))
            except InputError as error:
                lines.append(
                    _("{name}: NOT compared with the model in place: {error}", name=name, error=error)
                )
    worst = min(comparisons, key=lambda each: ("worse", "alike", "better").index(each.verdict), default=None)
    return worst, joined(lines, "\n")


def _install(
    site: Site,
    journal: Journal,
    names: list[str],
    replaced: ModelFile | None,
    new: ModelFile,
    source: Path,
    **facts: Any,
) -> str:
    folder, checksum = site.data_folder, new.sensor.checksum
    current = _readable(site.model_path(names[0]))
    before = Running.load(folder).checksums.get(names[0])
    for earlier in filter(None, (replaced, current)):
        if earlier.sensor.checksum != checksum:
            archive(folder, before := earlier.sensor.checksum, earlier.content)
            break
    archive(folder, checksum, new.content)
    change = new_change(
        sensors=names,
        before=None if before == checksum else before,
        after=checksum,
        source=str(source),
        **facts,
    )
    running = _carry_out(site, journal, change, new, current)
    with suppress(OSError, InputError):  # the change stands, whatever becomes of the tidying
        _prune(site, Journal.load(folder))
    when = _("now") if running else _("from the gateway's next start")
    kept = _("; `fluesense rollback` goes back") if change.before and change.action == "deploy" else ""
    notes = _for_the_plc(replaced.sensor.manifest, new.sensor.manifest) if replaced else []
    return joined(
        [
            _(
                "{names}: model {model_id} runs {when}{kept}",
                names=", ".join(names),
                model_id=new.sensor.model_id,
                when=when,
                kept=kept,
            ),
            *(_("note: {note}", note=each) for each in notes),
        ],
        "\n",
    )


def _carry_out(site: Site, journal: Journal, change: Change, new: ModelFile, old: ModelFile | None) -> bool:
    """Whether a running gateway has taken it. If a step fails, those before it are undone."""
    folder, path = site.data_folder, site.model_path(change.sensors[0]).resolve()
    with ExitStack() as undo:
        with_change(journal, change, requested=False).save(folder)
        undo.callback(_try_to_save, journal, folder)
        _replace(path, new.content)
        undo.callback(_put_back, path, old)
        with_change(journal, change, requested=True).save(folder)
        steps = undo.pop_all()
    answer = await_answer(site, change)
    if answer and answer.refusal:
        steps.close()
        raise InputError(
            _("the running gateway refuses it, and keeps its model: {refusal}", refusal=answer.why_refused)
        )
    return answer is not None


def _try_to_save(journal: Journal, folder: Path) -> None:
    with suppress(OSError, InputError):  # `_earlier` knows a change that was cut short
        journal.save(folder)


def _put_back(path: Path, old: ModelFile | None) -> None:
    try:
        if old:
            _replace(path, old.content)
    except (OSError, InputError) as error:
        raise InputError(
            _(
                "the deploy failed, and {path} could not be put back ({error}), so the NEW model would run "
                "from the next start; copy the earlier one back from the data folder's `models`",
                path=path,
                error=error,
            )
        ) from error


def _check_same_quantities(entry: SensorEntry, was: Manifest, now: Manifest, source: Path) -> None:
    """The PLC would take the new number for the old quantity."""
    quantities = {_("estimates"): [[(each.target, each.unit)] for each in (was, now)]}
    reagents = [_reagents(each) for each in (was, now)]
    if all(reagents) or max(map(len, reagents)) > 1:  # each reagent has its own block
        quantities[_("advises")] = reagents
    for verb, (old, new) in quantities.items():
        if len(old) != len(new) or any(
            entry.site_tag(tag) != entry.site_tag(other) or units_differ(unit, other_unit)
            for (tag, unit), (other, other_unit) in zip(old, new, strict=True)
        ):
            ours, theirs = (
                ", ".join(" ".join(one).strip() for one in each) or _("nothing") for each in (new, old)
            )
            raise InputError(
                _(
                    "{source}: {verb} {ours}, but the model in place {verb} {theirs}; if that is meant, "
                    "name the new file in the site file and restart the gateway",
                    source=source,
                    verb=verb,
                    ours=ours,
                    theirs=theirs,
                )
            )


def _reagents(manifest: Manifest) -> list[tuple[str, str]]:
    units = {tag.name: tag.unit for tag in manifest.tags}
    return [(name, units.get(name, "")) for name in reagents_of(manifest)]


def _for_the_plc(was: Manifest, now: Manifest) -> list[str]:
    """Changes that are allowed, but that the PLC's program may have to follow."""
    notes: list[str] = []
    if was.period_s != now.period_s:
        notes.append(
            _(
                "its period differs: set the PLC's timeout to {duration}",
                duration=format_duration(timeout_s(now)),
            )
        )
    old, new = (format_duration(each.horizon_scans * (each.period_s or 0.0)) for each in (was, now))
    if old != new:
        notes.append(
            _("it estimates {new} ahead, where the last one estimated {old} ahead", new=new, old=old)
        )
    if was.advice and was.advice.advises and not (now.advice and now.advice.advises):
        notes.append(_("it gives no dosing advice, so register 12 stays 0"))
    return notes


def _replace(path: Path, content: bytes) -> None:
    remove_parts(path)
    with replacing(path) as stream:
        stream.write(content)


def _prune(site: Site, journal: Journal) -> None:
    """Only what the journal shows to be old. A model that it does not name may be one that it has lost."""
    old = {checksum for change in journal.changes for checksum in (change.before, change.after)}
    old -= set(Running.load(site.data_folder).checksums.values())
    for name in {name for change in journal.changes for name in change.sensors}:
        for change in _model_changes(journal, name)[-KEPT_CHANGES:]:
            old -= {change.before, change.after}
    for checksum in filter(None, old):
        archived(site.data_folder, checksum).unlink(missing_ok=True)
