"""Tells a sensor that an instrument it suspects has been repaired or calibrated."""

from fluesense.commissioning.requests import await_answer, new_change, open_journal, with_change
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.site.schema import Site
from fluesense.storage.models import Running


def acknowledge(site: Site, name: str, reason: str = "") -> str:
    """A gateway that is stopped finds it in the journal when it starts."""
    with open_journal(site) as journal:
        model = Running.load(site.data_folder).checksums.get(name, "")
        facts = {"sensors": [name], "before": None, "after": model, "source": "", "reason": reason}
        change = new_change(action="acknowledge", **facts)
        with_change(journal, change, requested=True).save(site.data_folder)
        answer = await_answer(site, change)
        if answer and answer.refusal:
            journal.save(site.data_folder)
            raise InputError(_("the running gateway refuses it: {refusal}", refusal=answer.why_refused))
    if not answer:
        return _("{name}: its instruments are trusted again from the gateway's next start", name=name)
    if not answer.suspect:
        return _("{name}: acknowledged, though it suspected no instrument", name=name)
    return _("{name}: it trusts {suspect} again", name=name, suspect=answer.suspect)
