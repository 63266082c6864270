"""Training's own sentences in Chinese. One that is not listed here stays English."""

import re

# Each {} is a name, a number or another entry. The first entry that fits is taken.
PHRASES = {
    # Objections
    "It gave a value in too few of the unseen rows to be judged; look for gaps late in the data.": (
        "模型在检验数据上给出的值太少，无法评判；请检查数据后段是否有缺失。"
    ),
    "On unseen rows its error (RMSE {}) is larger than that of {} ({}).": (
        "在检验数据上，模型的误差（RMSE {}）大于{}的误差（{}）。"
    ),
    "None of the inputs explains the target, so the model is only a constant.": (
        "没有任何输入能解释目标，模型只是一个常数。"
    ),
    "The effect of {} must be {}, but its gain at {} load is {}.": (
        "{} 的作用方向应为{}，但{}负荷下的增益为 {}。"
    ),
    "the last reading": "沿用上一读数",
    "the mean": "恒取平均值",
    "positive": "正",
    "negative": "负",
    "of one sign": "同号",
    "low": "低",
    "middle": "中",
    "high": "高",
    # Inputs dropped
    "the model does as well without it": "去掉后模型效果不变",
    "it does not lower the error on unseen rows": "不能降低检验误差",
    "it has no valid reading": "没有有效读数",
    "it never changes": "始终不变",
    "it is missing in {} of the rows": "在 {} 的行中缺失",
    "it repeats {} (correlation {})": "与 {} 重复（相关系数 {}）",
    "it repeats {}": "与 {} 重复",
    "it follows from the inputs that were kept": "可由保留的输入推出",
    "it tells too little of the target beyond the chosen inputs": "在已选输入之外提供的信息太少",
    "its mean impact is {} of the average input's, under {}": "平均影响值为各输入均值的 {} 倍，低于 {}",
    # Rows left out
    "outside run_when": "不在 run_when 范围内",
    "the target was missing": "目标值缺失",
    "an input was missing or invalid, or the delay buffers were filling": "输入缺失、无效或延迟缓冲区未满",
    "the target's analyser was held, recovering or out of range": "目标分析仪处于保持、恢复或超量程状态",
    "an analyser that the model reads was held": "模型读取的分析仪处于保持状态",
    "the target was far from what every model expected": "目标值与所有模型的预期相差过大",
    "voted a bad sample": "经投票判为异常样本",
    "a typical sample stands for it": "已由典型样本代表",
    "a reading was isolated": "读数为孤立点",
    # Effects and dosing
    "One unit more of {} changes {} by {}.": "{} 每增加一个单位，{} 变化 {}。",
    "{}. Set aside, as following from it: {}": "{}。以下量随其变化，未予采用：{}",
    "{}, after a dead time of {} s and with a lag of {} s": "{}，纯滞后 {} 秒，惯性时间 {} 秒",
    "{} ({} at low {}, {} at high)": "{0}（{2} 较低时为 {1}，较高时为 {3}）",
    "This history does not identify the gain of {}: {}.": "现有数据无法辨识 {} 的增益：{}。",
    "No advice for {}: {}.": "不提供 {} 的建议值：{}。",
    "its gain is not identified, since {}": "其增益无法辨识，因为{}",
    "there are too few unbroken rows in which {} and the other inputs were all read": (
        "{} 与其他输入同时有读数的连续数据太少"
    ),
    "{} hardly moved except in answer to the other inputs or to {}": "{} 几乎只随其他输入或 {} 而动",
    "its estimate, {}, is too uncertain": "估计值 {} 的不确定度过大",
    "it must be {}, but from low to high load the data give {}": "增益应为{}，但数据从低负荷到高负荷给出 {}",
    "it cannot hold a set point without reading {}; set feedback = true": (
        "不读取 {} 就无法保持设定值；请设置 feedback = true"
    ),
    "{}, so its gain is unknown; step it up and down, and train again": "{}，增益未知；请做阶跃后重新训练",
    "Advises {} to hold {} at {}, looking ahead from {}.": "给出 {} 的建议值，使 {} 保持在 {}；前馈量为 {}。",
    "Advises {} to hold {} at {}, by feedback alone.": "给出 {} 的建议值，使 {} 保持在 {}；仅用反馈。",
    "Add {} cases that differ from others only in {}, by {} or more.": (
        "增加 {} 个样本，它们与已有样本只有 {} 不同，且至少相差 {}。"
    ),
    "With its feedback in manual, step {} by {}, hold it for {} and step it back. Do that {} times, up and "
    "down in turn, spread over low, middle and high load and between the analysers' purges. Stop if {} nears "
    "its limit. Then train on history that includes the test.": (
        "将回路切至手动，使 {} 阶跃 {}，保持 {} 后恢复。上下交替共做 {} 次，覆盖低、中、高负荷，"
        "并避开分析仪反吹。{} 接近限值时应停止试验。之后用包含该试验的历史数据重新训练。"
    ),
}


def in_chinese(text: str, names: frozenset[str] = frozenset()) -> str:
    """The user's `names` are kept, even one such as "low"."""
    for english, chinese in () if text in names else PHRASES.items():
        if found := re.fullmatch("(.+?)".join(map(re.escape, english.split("{}"))), text):
            return chinese.format(*(in_chinese(part, names) for part in found.groups()))
    return text
