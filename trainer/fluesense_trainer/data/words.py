"""The words that historians use in headers and cells, in English, Chinese and German."""

import re
import unicodedata
from functools import lru_cache


def _any(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()), re.IGNORECASE)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without what people and spreadsheets change: case, width, spaces, a guarding apostrophe."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold().lstrip("'")


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """'load (MW)' as ('load', 'MW')."""
    match = re.fullmatch(r"(.*?\S)\s{0,3}[(\[（【]([^()\[\]（）]{1,20})[)\]）】]", name[:300])
    return (match[1], match[2]) if match else (name, "")


def says(pattern: re.Pattern[str], name: str) -> bool:
    """Whether a header is one of the words, however it is typed."""
    return bool(pattern.fullmatch(fold(split_unit(name)[0])))


# Headers, matched after folding.
TIME = _any(r"""
    (?:utc|local|sample|record|log|event|elapsed|source)?(?:date[/&-]?time|time|date)(?:stamp|string)?(?:utc|local|s|ms|min|h)?
    t ts tstamp epoch datum (?:uhr)?zeit(?:stempel)?
    (?:采样|采集|记录|数据|监测)?(?:日期/?时间|时间戳?|日期|时刻)
""")
DATE_ALONE = _any("date datum 日期")
TIME_WITHIN = _any("time date zeit 时间 日期")
YEAR_MONTH_DAY = _any("year yyyy jahr 年份?"), _any("month monat 月份?"), _any("day 日")
HOUR_MINUTE_SECOND = _any("(?:op)?hour hr stunde 小?时"), _any("min(?:ute)? 分钟?"), _any("sec(?:ond)? 秒")
MILLISECONDS = _any("millitm msec milliseconds? mcgstimems 毫秒")
TAG = _any(r"""
    (?:tag|var|variable|point|item|signal|parameter|sensor|channel|metric|attribute|pipoint)(?:name|path|id|index|code|no)?
    name kks(?:code)? value(?:id|name) fqn messstelle
    (?:测点|标签|变量|参数|点)(?:名称?|编码|编号|号|id)? 位号 名称
""")
VALUE = _any(r"""
    (?:tag|var|real|float|process|point|cur|current|measured|num)?val(?:ue)?y? pv reading (?:mess|ist)?wert
    (?:数|测点|测量|历史|采样|数据|实时|当前|监测)?值
""")
QUALITY_WORDS = _any(r"""
    (?:opc|data|tag)?(?:quality|qual|q)(?:code|flag)? validity confidence measure(?:ment)?indicator sts\d*
    (?:数据)?(?:质量|品质)[码戳位]?
""").pattern
QUALITY = re.compile(QUALITY_WORDS)
STATUS_WORDS = (
    r"status(?:code)?|state|flag|(?:is)?(?:valid|good)|questionable|substituted|(?:数据)?(?:状态|标[记志识])"
)
STATUS = re.compile(STATUS_WORDS)
QUALITY_OF = re.compile(rf"(.+?)(?:\.pv|\.value)?([.:/|(\[-]{{0,2}})({QUALITY_WORDS}|{STATUS_WORDS})[)\]]?")
# One flag serves all of a pollutant's figures: HJ 212 has a21002-Flag for a21002-Rtd, -Avg and -ZsAvg.
FIGURE = re.compile(
    r"[.:/|(-]{0,2}(?:value|pv|(?:zs)?(?:rtd|avg|min|max|cou)|(?:实测|折算|实时|平均|最大|最小|排放)(?:值|浓度|量)?|浓度|均值)\)?$"
)
ZERO_IS_GOOD = re.compile("status|sts")
HJ_212_HEADER = re.compile("flag|标[记志识]|状态")
ONE_IS_GOOD = re.compile("valid|good")
ONE_IS_BAD = re.compile("questionable|substituted")
UNITS = _any("(?:eng(?:ineering)?)?units? eu uom einheit (?:工程)?单位")
DESCRIPTION = _any("desc(?:ription|riptor)? comment beschreibung (?:测点|点)?描述 说明")
IDENTIFIER = re.compile(r".+(?:[ _]id|[ _a-z]I[Dd]|编号)|[Uu]nit|机组号?")  # matched as written: not "humid"
COUNTER = _any(
    r"\# no\.? nr\.? id index row record (?:row|record|sample|seq)(?:no|id|number) unnamed:0 序号 编号"
)

# What historians put around a tag's name: \\\\server\\name, name.PV, name ValueY, name.UNIT1@NET0.
DECORATION = re.compile(r"^.*[\\|]|[. ](?:f_cv|pv|value ?y?|\w+@\w+)$", re.IGNORECASE)

# Cells.
VALUE_COUNT = re.compile("number of values:?", re.IGNORECASE)  # PI DataLink's row above the readings
GOOD_MARK = r" G(?:ood|OOD)?| ?[(（]N[)）]"  # after a number: Ovation's, and a Chinese CEMS's "normal"
# What Excel makes of 22.4 where the decimal mark is a comma, or of 4-22.
NUMBER_MADE_DATE = (
    r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?: 00:00(?::00)?)?$|^\d\d?[-. ] ?[A-Z][a-zä]{2}$"
    r"|^[A-Z][a-zä]{2}[- ]\d\d$|^\d\d?月\d\d?日$"
)
UNIT = _any(r"""
    -+ % ‰ Δ?°\s?[CF]? Δ?℃ ΔK deg\s?[CF]? K [kMG]?(?:W|Wh|V|A|Pa|g|J|Var) m[AVg] hPa m?barg? psi[ag]? pp[mb]v?
    Hz rpm mm m t s min h pH [\w³²μµ]{1,6}/[\w³²]{1,4} (?:mm|in)H[2₂]O cfm gpm %RH vol\s?%
""")
SPACED_STATUS = (
    r"(?:calc|comm|scan|intf|equip|inp|unit|arc) (?:fail(?:ed)?|off(?:-line)?|shut|down|outrange|timeout)"
    r"|bad (?:input|data|total|quality|value)|no (?:data|sample|result|value)|pt created|not connect(?:ed)?"
    r"|i/o timeout|(?:over|under) range|out of serv(?:ice)?"
)
NO_READING = re.compile(
    rf"{SPACED_STATUS}|bad|n/?a|nan|null|none|err(?:or)?|invalid|fail(?:ed)?|fault|shutdown|configure|timeout"
    r"|[-+]?inf(?:inity)?|[-?*#/—]+|-?1\.#\w+|#[\w/]+[!?]?|\[-\d+\].*"
    r"|[-+]?[\d.]+(?: [BFPTU]| ?[(（][A-Z][a-z]?[)）])"  # a number with a mark other than good
    r"|坏[点值]?|故障|无效|无数据|异常|超时|通[讯信]中断|停运|维护|校准",
    re.IGNORECASE,
)
SUMMARY = _any(r"""
    (?:grand\s)?(?:totals?|sum(?:me)?|average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|std(?:\s?dev)?)\.?:?
    (?:[合总小累]计|平均值?|最[大小]值?)[:：]?
""")
STATISTIC = re.compile(
    r"(?<![a-z])(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|sum|total|count|st(?:d|dev))(?![a-z])"
    r"|均值|平均|最[大小高低]|[合总累]计|标准差",
    re.IGNORECASE,
)
STATISTICS_TITLE = re.compile(
    r"(?<![a-z])(?:stats|statisti\w+|summary|pivot|totals|averages|means|zusammenfassung)(?![a-z])|统计|汇总|透视|均值",
    re.IGNORECASE,
)
GOOD_QUALITY = _any(r"(?:raw,\s)?good.* ok normal valid measured calculated gut 好[点值]? 良好 正常 有效")
BAD_QUALITY = _any(r"""
    .*(?:bad|uncertain|doubtful|questionable|invalid|fail|fault|error|timeout|stale|substitut).*
    poor fair schlecht
    .*(?:坏|故障|异常|无效|可疑|不确定|超时|中断).*
    .*(?:calibrat|maintenance|停运|维护|校准|标定|反吹|超量程|超上限|手工|替代).*
""")
STATES = dict.fromkeys(
    ["true", "on", "yes", "open", "opened", "running", "run", "active", "是", "开", "运行", "投入"], 1.0
) | dict.fromkeys(
    ["false", "off", "no", "closed", "close", "stopped", "stop", "inactive", "否", "关", "停止", "退出"], 0.0
)

# Tags' names. CQ is the KKS code for a measurement of quality.
_GAS = re.compile(
    r"(?<![a-z])(?:no[x2]|so[x2]|o2|co2?|hcl|slip|cems|ppm)(?![a-z])|\dcq\d|mg/n?m|氮氧化物|二氧化硫|氧量|含氧|浓度|逃逸",
    re.IGNORECASE,
)
SET_POINT = re.compile(
    r"set[ _]?(?:point|pt|value)|(?<![a-z])s[pv](?![a-z])|soll|设定|给定|定值", re.IGNORECASE
)
# CG is the KKS code for a position, and AA for a valve.
_POSITION = re.compile(
    r"valve|damper|posi|ventil(?!at)|klappe|stellung|(?<![a-z])(?:vlv|pos|op|x?mv)(?![a-z])|\d(?:cg|aa)\d|阀|挡板|开度",
    re.IGNORECASE,
)
DEMAND = re.compile(r"demand|command|request|(?<![a-z])(?:cmd|dmd|req)(?![a-z])|指令|需求", re.IGNORECASE)
REAGENT = re.compile(
    r"nh3|ammoni|urea|ozon|(?<![a-z])o3|reagent|氨|尿素|臭氧|还原剂|\dhs[jk]\d+cf", re.IGNORECASE
)
SLIP = re.compile(r"slip|schlupf|escape|逃逸", re.IGNORECASE)
RATIO = re.compile(r"(?<![a-z])ratio|比", re.IGNORECASE)
LOAD = re.compile(r"load|负荷|功率|(?<![a-z])mw(?![a-z])", re.IGNORECASE)


def label_of(name: str, *others: str) -> str:
    """All that is said of a tag, in which to look for words. InletNOx is two."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join([name, *others])).strip()


def is_named_as_position(name: str) -> bool:
    return bool(_POSITION.search(name))


def is_named_as_setting(name: str) -> bool:
    """A position, a demand or a set point. It may rest, shut and open wide, and that is true of the plant."""
    return is_named_as_position(name) or bool(DEMAND.search(name) or SET_POINT.search(name))


def is_named_as_analyser(name: str) -> bool:
    return bool(_GAS.search(name)) and not is_named_as_setting(name) and not RATIO.search(name)
