"""A review in plain words, in either language."""

from typing import Any

from fluesense.console import as_table
from fluesense.messages import Language, Phrase, said
from fluesense_trainer.report.numbers import amount, duration, percent
from fluesense_trainer.tools.verify.review import (
    GROWTH_LIMIT,
    LEAST_AVAILABILITY,
    LEAST_CORRELATION,
    SMALL_BIAS,
    STEADY,
)
from fluesense_trainer.wording import LEVELS, joined, minute

NAMES = {
    "relative_accuracy": Phrase("verify.relative_accuracy", "Relative accuracy", "相对准确度")(),
    "bias": Phrase("verify.bias_test", "Bias test", "偏差检验")(),
    "f_test": Phrase("verify.f_test", "F-test", "F 检验")(),
    "correlation": Phrase("verify.correlation", "Correlation", "相关系数")(),
    "availability": Phrase("verify.availability", "Availability", "可用率")(),
    "baseline": Phrase("verify.rmse", "RMSE, row by row", "逐行 RMSE")(),
    "purges": Phrase("verify.purges", "RMSE in staged purges", "模拟反吹期间的 RMSE")(),
}
RESULTS = {
    True: Phrase("verify.pass", "pass", "通过")(),
    False: Phrase("verify.fail", "FAIL", "未通过")(),
    None: Phrase("verify.undecided", "not judged", "不作判定")(),
}
AGREES = Phrase(
    "verify.agrees", "{target} (model {id}) agrees with its analyser.", "{target}（模型 {id}）与分析仪一致。"
)
FAILS = Phrase(
    "verify.fails", "{target} (model {id}) does NOT pass: {tests}.", "{target}（模型 {id}）未通过：{tests}。"
)
DUE = Phrase(
    "verify.due",
    "Retraining is due: the recent error is {growth:.2f} times that at training.",
    "需要重新训练：近期误差是训练时的 {growth:.2f} 倍。",
)
FLAGGED = Phrase(
    "verify.flagged",
    "Retraining is due: the sensor's own drift check says so at the end of these data.",
    "需要重新训练：在数据末尾，软测量自身的漂移检查已给出提示。",
)
MAY_BE_DUE = Phrase(
    "verify.may_be_due",
    "Retraining may be due: the recent error is {growth:.2f} times that at training, but it varies too much "
    "to be sure. Verify again with more data.",
    "可能需要重新训练：近期误差是训练时的 {growth:.2f} 倍，但波动太大，尚不能确定。请积累更多数据后再核验。",
)
NOT_DUE = Phrase(
    "verify.not_due",
    "Retraining is not due: the recent error is {growth:.2f} times that at training, and {limit} is allowed.",
    "无需重新训练：近期误差是训练时的 {growth:.2f} 倍，允许 {limit} 倍。",
)
NO_ERROR = Phrase(
    "verify.no_error",
    "The model records no training error to judge drift by.",
    "模型未记录训练误差，无法判断漂移。",
)
PAIRS = Phrase(
    "verify.pairs",
    "{rows:,} rows{span} gave {runs:,} paired {kind}. The analyser's mean was {mean}.",
    "{rows:,} 行数据{span}得到 {runs:,} 对{kind}。分析仪均值为 {mean}。",
)
SPAN = Phrase("verify.span", " from {first} to {last}", "（{first} 至 {last}）")
RUNS_OF = Phrase("verify.runs_of", "runs of {length}", "时段均值（每段 {length}）")
CASES = Phrase("verify.cases", "cases", "样本")
MODEL = Phrase("verify.model", "Model", "模型")
LIMIT = Phrase("verify.limit", "Limit", "限值")
BASELINE = Phrase("verify.baseline", "Baseline: {name}", "基准：{name}")
AT_MOST = Phrase("verify.at_most", "at most {limit}", "不高于 {limit}")
AT_LEAST = Phrase("verify.at_least", "at least {limit}", "不低于 {limit}")
WITHIN = Phrase("verify.within", "within ±{margin}, or {share:.0%}", "±{margin} 或 {share:.0%} 以内")
GOOD_SHARE = Phrase("verify.good_share", "at least {share:.0%} good", "良好不低于 {share:.0%}")
NO_WORSE = Phrase("verify.no_worse", "at most the baseline's", "不高于基准")
BY = Phrase("verify.by", "By {load}", "按 {load}")
LEVEL = Phrase("verify.level", "{level}, {lowest} to {highest}", "{level}，{lowest} 至 {highest}")
RUNS = Phrase("verify.runs", "Runs", "时段数")
BIAS = Phrase("verify.bias", "Bias", "偏差")
BIAS_IS = Phrase(
    "verify.bias_is",
    "Bias is the analyser minus the estimate; its confidence term is {term}.",
    "偏差为分析仪读数减去估计值，其置信系数为 {term}。",
)
WIDENED = Phrase(
    "verify.widened",
    "Neighbouring runs are alike (autocorrelation {rho:.2f}), so that term was widened; taken as "
    "independent, they give a relative accuracy of {accuracy:.2%}.",
    "相邻时段相似（自相关系数 {rho:.2f}），因此置信系数已放宽；若视为相互独立，相对准确度为 {accuracy:.2%}。",
)
SMALL = Phrase(
    "verify.small_bias",
    "The bias is statistically significant, but under {share:.0%} of the mean reading.",
    "偏差在统计上显著，但小于读数均值的 {share:.0%}。",
)
HARDLY_VARIED = Phrase(
    "verify.steady",
    "The averages of analyser and estimate varied by under {share:.0%}, as under tight control, so these say "
    "nothing and do not decide: {tests}.",
    "分析仪与估计值的均值变化都小于 {share:.0%}（如控制很稳时），因此以下各项没有意义，不参与判定：{tests}。",
)
COVERED = Phrase(
    "verify.covered", "The 90% interval held {share} of the readings.", "{share} 的读数落在 90% 区间内。"
)
BELOW_GOOD = Phrase(
    "verify.below_good",
    "{share} of the rows had a value. Below good: {reasons}.",
    "{share} 的行有估计值。未达到良好的原因：{reasons}。",
)
NO_CERTIFICATE = Phrase(
    "verify.no_certificate", "This is an engineering check, not a certification.", "这是工程核验，不是认证。"
)


def describe(facts: dict[str, Any], language: Language = "en") -> str:
    def lines(messages: list[str]) -> list[str]:
        return [said(each, language) for each in messages]

    tables = [[as_table(list(map(lines, rows)))] for rows in (check_rows(facts), level_rows(facts)) if rows]
    parts = [lines(verdict(facts)), lines([extent(facts)]), *tables, lines(remarks(facts))]
    return "\n\n".join("\n".join(part) for part in parts)


def verdict(facts: dict[str, Any]) -> list[str]:
    """Whether it agrees, and whether to retrain."""
    failed = [NAMES[name] for name, passed in facts["checks"].items() if not passed]
    model = {"target": facts["target"], "id": facts["model_id"]}
    return [FAILS(**model, tests=joined(failed)) if failed else AGREES(**model), _retraining(facts)]


def _retraining(facts: dict[str, Any]) -> str:
    growth = facts["error_growth"]
    if facts["retraining_due"]:
        return DUE(growth=growth) if facts["error_grew"] else FLAGGED()
    if growth is None:
        return NO_ERROR()
    return MAY_BE_DUE(growth=growth) if growth > GROWTH_LIMIT else NOT_DUE(growth=growth, limit=GROWTH_LIMIT)


def extent(facts: dict[str, Any]) -> str:
    return PAIRS(
        rows=facts["rows"],
        span=SPAN(first=minute(facts["span"][0]), last=minute(facts["span"][1])) if facts["span"] else "",
        runs=facts["runs"],
        kind=RUNS_OF(length=duration(facts["run_s"])) if facts["run_s"] else CASES(),
        mean=f"{amount(facts['analyser_mean'])} {facts['unit']}".rstrip(),
    )


def check_rows(facts: dict[str, Any]) -> list[list[str]]:
    """A heading, then each check: name, result, figure, limit, and the baseline's figure."""
    difference, scores, naive = facts["difference"], facts["scores"], facts["baseline"]
    cells = {
        "relative_accuracy": [
            f"{facts['widened_relative_accuracy']:.2%}",
            AT_MOST(limit=f"{facts['relative_accuracy_limit']:.0%}"),
            f"{naive['widened_relative_accuracy']:.2%}" if naive else "",
        ],
        "bias": [
            amount(difference["value"]),
            WITHIN(margin=amount(difference["widened_confidence"]), share=SMALL_BIAS),
            amount(naive and naive["difference"]["value"]),
        ],
        "f_test": [
            amount(facts["f_value"]),
            AT_MOST(limit=amount(facts["f_critical"])),
            amount(naive and naive["f_value"]),
        ],
        "correlation": [
            amount(facts["correlation"]),
            AT_LEAST(limit=LEAST_CORRELATION),
            amount(naive and naive["correlation"]),
        ],
        "availability": [percent(facts["availability"]["good"]), GOOD_SHARE(share=LEAST_AVAILABILITY), ""],
    }
    for name, errors in {"baseline": scores, "purges": facts["staged_purges"]}.items():
        if errors:
            cells[name] = [amount(errors["rmse"]), NO_WORSE(), amount(errors["baseline_rmse"])]
    rows = [[NAMES[name], RESULTS[facts["checks"].get(name)], *row] for name, row in cells.items()]
    return [["", "", MODEL(), LIMIT(), BASELINE(name=scores["baseline"])], *rows]


def level_rows(facts: dict[str, Any]) -> list[list[str]]:
    """A heading, then each third of the load; nothing where the load is unknown."""
    rows = [
        [
            LEVEL(
                level=LEVELS[each["level"]], lowest=amount(each["lowest"]), highest=amount(each["highest"])
            ),
            amount(each["runs"]),
            f"{each['widened_relative_accuracy']:.2%}",
            amount(each["difference"]["value"]),
        ]
        for each in facts["by_load"]
    ]
    return [[BY(load=facts["load"]), RUNS(), NAMES["relative_accuracy"], BIAS()], *rows] if rows else []


def remarks(facts: dict[str, Any]) -> list[str]:
    difference, availability = facts["difference"], facts["availability"]
    found: list[str] = [BIAS_IS(term=amount(difference["confidence"]))]
    if difference["widened_confidence"] > difference["confidence"]:
        found.append(WIDENED(rho=difference["autocorrelation"], accuracy=facts["relative_accuracy"]))
    if facts["biased"] and facts["checks"]["bias"]:
        found.append(SMALL(share=SMALL_BIAS))
    if facts["undecided"]:
        found.append(HARDLY_VARIED(share=STEADY, tests=joined([NAMES[name] for name in facts["undecided"]])))
    found.append(COVERED(share=percent(facts["scores"]["coverage"])))
    if availability["reasons"]:
        reasons = ", ".join(f"{name} {share:.2%}" for name, share in availability["reasons"].items())
        found.append(BELOW_GOOD(share=percent(availability["with_value"]), reasons=reasons))
    return [*found, *facts["cautions"], NO_CERTIFICATE()]
