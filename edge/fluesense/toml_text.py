"""TOML as people type and paste it, and the line that a fault is on."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence

from fluesense.messages import _

BACKSLASH_HINT = _("a backslash in double quotes starts an escape; use single quotes, or / in a path")

_QUOTED = r"""\"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_TOKEN = re.compile(
    rf"""(?P<kept>"{{3}}[\s\S]*?"{{3}}|'{{3}}[\s\S]*?'{{3}}|{_QUOTED}|\#.*)|＃(?P<comment>.*)"""
    r"""|[“”„‘](?P<curly>[^“”"’\n]{0,500})[“”"’]|(?P<fence>^ *```\w*)"""
    r"|(?P<truth>(?<== )(?:True|False|TRUE|FALSE)\b)"
    r"|[\xa0\u3000\u200b\ufeff！-～【】]",
    re.MULTILINE,
)
_KEY = re.compile(rf"{_QUOTED}|[\w-]+")
_HINTS = {
    r'"[^"]*\\[^"]*"': BACKSLASH_HINT,
    r"""^\s*(?:\[[^\]"']*|[^="'#\[]*)[^\x00-\x7f]""": _('put a name such as "负荷" in quotes'),
    r"=\s*\d+,\d+\s*$": _("write a decimal point, not a comma"),
    r"=\s*(?:#.*)?$": _("give the key a value, or remove the line"),
    r"=\s*(?:[^\s\d\"'\[{+-]|[\d.]+\s*[^\s\d.,#}])": _('put text and durations in quotes, such as "10s"'),
    r"^\s*[\w.-]+\s*:": _("write key = value"),
}


def as_meant(text: str) -> str:
    """Undoes what editors, chats and Chinese keyboards do outside of strings. Lines keep their numbers."""

    def plain(match: re.Match[str]) -> str:
        if match["kept"]:
            return match["kept"]
        if match["curly"] is not None:
            return f'"{match["curly"]}"'
        if match["comment"] is not None or match["fence"]:
            return ""
        return (
            unicodedata.normalize("NFKC", match[0])
            .lower()
            .translate(str.maketrans("【】", "[]", "\u200b\ufeff"))
        )

    return _TOKEN.sub(plain, re.sub(r"\r+\n?", lambda m: "\n" * (1 if "\n" in m[0] else len(m[0])), text))


def syntax_fault(file: object, text: str, error: tomllib.TOMLDecodeError) -> str:
    cause, __, where = str(error).rpartition(" (at ")
    lines = text.rstrip().split("\n")
    number = min(int(match[1]) if (match := re.match(r"line (\d+)", where)) else len(lines), len(lines))
    line = lines[number - 1].strip()[:200]
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, line)), None)
    if cause.startswith("Cannot"):
        hint = _("this key or table is given twice; remove one")
    hint = hint or _("check its quotes, commas and brackets")
    return _(
        "{file}, line {number}: {line!r:.90} is not valid TOML ({cause}); {hint}",
        file=file,
        number=number,
        line=line,
        cause=cause,
        hint=hint,
    )


def stray_escape(text: str) -> int | None:
    r"""The line of a "models\new.onnx" or "\\server\tag", which TOML silently reads as something else."""
    for match in _TOKEN.finditer(text):
        if match[0].startswith('"') and re.search(r"\\[bfnrt]", match[0].replace("\\\\", "")):
            return text.count("\n", 0, match.start()) + 1
    return None


def line_of(text: str, place: Sequence[object]) -> int | None:
    """The line that sets the most of a place such as ("tags", "o2", "range")."""
    table: list[str] = []
    best, best_depth = None, 0
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[+([^\],]+)\]+\s*(?:#|$)", line):
            keys = table = [key.strip("\"'") for key in _KEY.findall(header[1])]
        elif "=" in line and not line.lstrip().startswith("#"):
            keys = table + [key.strip("\"'") for key in _KEY.findall(line.partition("=")[0])]
        else:
            continue
        if len(keys) > best_depth and keys == list(place[: len(keys)]):
            best, best_depth = number, len(keys)
    return best
