"""The profile in words."""

from fluesense.console import as_table, printable
from fluesense.durations import format_duration
from fluesense.messages import Language, Message, Phrase, said
from fluesense_trainer.data.quality import counted
from fluesense_trainer.drafting.profile import Profile, TagProfile
from fluesense_trainer.prepare.dirt import dirt_notes

GAPS_SHOWN = 5
DIRT_SHOWN = 20

_UNTIMED = Phrase(
    "profile.untimed",
    "{rows:,} rows of {tags:,} tag{s}, without times",
    "{rows:,} 行，{tags:,} 个测点，无时间",
)
_TIMED = Phrase(
    "profile.timed",
    "{rows:,} rows of {tags:,} tag{s}, {start} to {end}, every {period}",
    "{rows:,} 行，{tags:,} 个测点，{start} 至 {end}，周期 {period}",
)
_GAPS = Phrase("profile.gaps", "Gaps: {count:,}, {total} in all", "数据中断：{count:,} 处，共 {total}")
_NO_GAPS = Phrase("profile.no_gaps", "Gaps: none", "数据中断：无")
_GAP = Phrase("profile.gap", "  {duration} from {start}", "  自 {start} 起 {duration}")
_MORE_DIRT = Phrase(
    "profile.more_dirt",
    "And {count:,} more; --json lists them all.",
    "另有 {count:,} 项；--json 可列出全部。",
)
_HEADINGS = Phrase("profile.headings", "tag|min|max|missing|flat stretches|", "测点|最小|最大|缺失|不变时段|")
_FLAT = Phrase("profile.flat", "{count:,}, up to {rows:,} rows", "{count:,} 段，最长 {rows:,} 行")
_PURGE_FLAG = Phrase("profile.purge_flag", "likely a purge flag", "可能是反吹标志")
_FLAG = Phrase("profile.flag", "a flag", "开关量")
_HELD = Phrase("profile.held", "held while {flags} is set", "{flags} 置位时保持")
_DUPLICATE = Phrase("profile.duplicate", "duplicate of {tag}", "与 {tag} 重复")
_SATURATED = Phrase("profile.saturated", "saturated at {top:g}", "在 {top:g} 饱和")


def describe(profile: Profile, language: Language = "en") -> list[str]:
    rows = [said(_HEADINGS(), language).split("|")]
    for name, tag in profile.tags.items():
        is_flat = tag.flat_stretches and not tag.is_flag
        flat = said(_FLAT(count=tag.flat_stretches, rows=tag.longest_flat_rows), language) if is_flat else ""
        limits = ("" if limit is None else f"{limit:.6g}" for limit in (tag.min, tag.max))
        found = "; ".join(said(remark, language) for remark in remarks(tag))
        rows.append([name, *limits, f"{tag.missing_share:.1%}", flat, found])
    table = as_table([list(map(printable, row)) for row in rows]).split("\n")
    dirt = dirt_notes(sorted(profile.dirt, key=lambda period: period.tag is not None))
    if len(dirt) > DIRT_SHOWN:
        dirt[DIRT_SHOWN:] = [_MORE_DIRT(count=len(dirt) - DIRT_SHOWN)]
    return [
        printable(said(line, language)) for line in (*_extent(profile), *profile.notes, *dirt, "", *table)
    ]


def _extent(profile: Profile) -> list[Message]:
    size = {"rows": profile.rows, "tags": len(profile.tags), "s": "s" * (len(profile.tags) != 1)}
    if not (profile.start and profile.period_s):
        return [_UNTIMED(**size)]
    total = format_duration(sum(gap.duration_s for gap in profile.gaps))
    longest = sorted(profile.gaps, key=lambda gap: -gap.duration_s)[:GAPS_SHOWN]
    return [
        _TIMED(**size, start=profile.start, end=profile.end, period=format_duration(profile.period_s)),
        _GAPS(count=len(profile.gaps), total=total) if profile.gaps else _NO_GAPS(),
        *(_GAP(duration=format_duration(gap.duration_s), start=gap.start) for gap in longest),
    ]


def remarks(tag: TagProfile) -> list[str]:
    found = {
        _PURGE_FLAG(): tag.is_purge_flag,
        _FLAG(): tag.is_flag and not tag.is_purge_flag,
        _HELD(flags=" / ".join(tag.flags)): tag.hold_when,
        _DUPLICATE(tag=tag.duplicate_of): tag.duplicate_of,
        _SATURATED(top=tag.max or 0): tag.saturated_at is not None,
        counted(tag.missing): tag.missing,
    }
    return [remark for remark, holds in found.items() if holds]
