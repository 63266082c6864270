"""The profile in words."""

from fluesense.console import as_table, printable
from fluesense.durations import format_duration
from fluesense.messages import Language, Message, Template, _, said
from fluesense_trainer.data.quality import counted
from fluesense_trainer.drafting.profile import Profile, TagProfile
from fluesense_trainer.prepare.dirt import dirt_notes

GAPS_SHOWN = 5
DIRT_SHOWN = 20

_PURGE_FLAG = Template("likely a purge flag")


def describe(profile: Profile, language: Language = "en") -> list[str]:
    rows = [said(_("tag|min|max|missing|flat stretches|"), language).split("|")]
    for name, tag in profile.tags.items():
        is_flat = tag.flat_stretches and not tag.is_flag
        flat = (
            said(
                _("{count:,}, up to {rows:,} rows", count=tag.flat_stretches, rows=tag.longest_flat_rows),
                language,
            )
            if is_flat
            else ""
        )
        limits = ("" if limit is None else f"{limit:.6g}" for limit in (tag.min, tag.max))
        found = "; ".join(said(remark, language) for remark in remarks(tag))
        rows.append([name, *limits, f"{tag.missing_share:.1%}", flat, found])
    table = as_table([list(map(printable, row)) for row in rows]).split("\n")
    dirt = dirt_notes(sorted(profile.dirt, key=lambda period: period.tag is not None))
    if len(dirt) > DIRT_SHOWN:
        dirt[DIRT_SHOWN:] = [_("And {count:,} more; --json lists them all.", count=len(dirt) - DIRT_SHOWN)]
    return [
        printable(said(line, language)) for line in (*_extent(profile), *profile.notes, *dirt, "", *table)
    ]


def _extent(profile: Profile) -> list[Message]:
    tags = _("1 tag") if len(profile.tags) == 1 else _("{count:,} tags", count=len(profile.tags))
    size = {"rows": profile.rows, "tags": tags}
    if not (profile.start and profile.period_s):
        return [_("{rows:,} rows of {tags}, without times", **size)]
    total = format_duration(sum(gap.duration_s for gap in profile.gaps))
    longest = sorted(profile.gaps, key=lambda gap: -gap.duration_s)[:GAPS_SHOWN]
    return [
        _(
            "{rows:,} rows of {tags}, {start} to {end}, every {period}",
            **size,
            start=profile.start,
            end=profile.end,
            period=format_duration(profile.period_s),
        ),
        _("Gaps: {count:,}, {total} in all", count=len(profile.gaps), total=total)
        if profile.gaps
        else _("Gaps: none"),
        *(
            _("  {duration} from {start}", duration=format_duration(gap.duration_s), start=gap.start)
            for gap in longest
        ),
    ]


def remarks(tag: TagProfile) -> list[str]:
    kept_share = tag.compression.kept_share if tag.compression else 1
    found = {
        _PURGE_FLAG(): tag.is_purge_flag,
        _("a flag"): tag.is_flag and not tag.is_purge_flag,
        _("held while {flags} is set", flags=" / ".join(tag.flags)): tag.hold_when,
        _("duplicate of {tag}", tag=tag.duplicate_of): tag.duplicate_of,
        _("saturated at {top:g}", top=tag.max or 0): tag.saturated_at is not None,
        _("compressed to {share:.0%}", share=kept_share): tag.compression and not tag.is_setting,
        counted(tag.missing): tag.missing,
    }
    return [remark for remark, holds in found.items() if holds]
