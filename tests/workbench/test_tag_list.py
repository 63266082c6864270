import tomllib

import pytest

from fluesense.errors import InputError
from fluesense.site.schema import Site
from fluesense_trainer.workbench.tag_list.cells import data_type
from fluesense_trainer.workbench.tag_list.entries import Assumed
from fluesense_trainer.workbench.tag_list.plan import applied, plan_of

FLOAT, COUNT = {"ref": 40001, "type": "float32"}, {"ref": 40001, "type": "int16"}
SITE = '[devices.plc]\ntcp = "192.0.2.10"\n[tags]\n'


def planned(text, first=None, raw_range=None, **choices):
    return plan_of(text, ["o2 (%)", "load"], Assumed(first, raw_range), **choices)


def with_column(heading, cell, address="40001", kind="INT"):
    return f"名称\t地址\t类型\t{heading}\no2\t{address}\t{kind}\t{cell}"


@pytest.mark.parametrize(
    ("pasted", "first", "expected"),
    [
        ("o2\t40001\tREAL\r\n\r\nfan\t40003\tREAL\r\n", None, FLOAT),
        ("1, O2, REAL, 40001, oxygen", None, FLOAT),
        ("o2   ４０００１   REAL", None, FLOAT),
        ("o2，40001，浮点", None, FLOAT),
        ("一号机点表\n序号\t描述\t位号\t数据类型\t寄存器地址\n7\to2\t10HNA\tREAL\t40001", None, FLOAT),
        ('名称\t"寄存器\n地址"\tPLC地址\t类型\no2\t40001\tMD100\tREAL', None, None),
        (
            'Tag;Type;Address;Unit;Scale\n"o2";WORD;4x1;%;0.1',
            None,
            COUNT | {"type": "uint16", "unit": "%", "scale": 0.1},
        ),
        *(
            (with_column(heading, "0.01"), None, COUNT | {"scale": 0.01})
            for heading in ("比例因子", "换算系数", "Scaling")
        ),
        *(
            (with_column("系数", cell), None, COUNT | {"scale": 0.01})
            for cell in ("×0.01", "/100", "1/100", "0,01")
        ),
        (with_column("放大倍数", "100"), None, COUNT | {"scale": 0.01}),
        (with_column("小数位数", "2"), None, COUNT | {"scale": 0.01}),
        (with_column("单位", "0.01%"), None, COUNT | {"scale": 0.01, "unit": "%"}),
        (
            with_column("量程\t原始值范围", "0~25\t4000-20000"),
            None,
            COUNT | {"scale": 0.0015625, "offset": -6.25},
        ),
        (with_column("量程", "0~25", kind="REAL"), None, FLOAT),
        (with_column("位号", "3", kind="BOOL"), None, {"ref": 40001, "type": "bool", "bit": 3}),
        (with_column("位号", "10HNA10CQ001"), None, COUNT),
        (with_column("位", "0", kind="REAL"), None, FLOAT),
        (with_column("字节序", "cdab", kind="REAL"), None, FLOAT | {"order": "CDAB"}),
        (with_column("功能码", "04", "100"), 0, {"ref": 30101, "type": "int16"}),
        (with_column("功能码", "03/06", "0x0064"), 0, {"address": 100, "type": "int16"}),
        (with_column("功能码", "1", "12", "开关量"), 1, {"ref": "00012", "type": "bool"}),
        (with_column("寄存器类型", "输入寄存器", "1"), 1, {"ref": 30001, "type": "int16"}),
        ("o2\t40001.0\tREAL", None, FLOAT),
        ("o2\t40,001\tREAL", None, FLOAT),
        ("o2,00012", None, {"ref": "00012"}),
        ("o2,40018.3", None, {"ref": 40018, "bit": 3}),
        ("o2,100,int16", 0, {"address": 100, "type": "int16"}),
        ("o2,100,int16", 1, {"ref": 40100, "type": "int16"}),
        ("o2,40013,int16", 1, {"ref": 40013, "type": "int16"}),
        ("o2;ns=2;s=Unit1.O2;Float", None, {"node": "ns=2;s=Unit1.O2"}),
        ("o2 ns=2;s=Unit 1.O2 Float", None, {"node": "ns=2;s=Unit 1.O2"}),
        ("o2\tns=2;s=Ⅰ号炉.氧量（总）；Ａ", None, {"node": "ns=2;s=Ⅰ号炉.氧量（总）；Ａ"}),
        ('o2\tns=3;s="DB 1"."O2"\t"DB 1".x', None, None),
    ],
)
def test_a_list_as_it_is_pasted(pasted, first, expected):
    """With None, a column holds numbers that only the user can explain."""
    plan = planned(pasted, first)
    if expected is None:
        assert "marked column" in plan.obstacle
        plan = planned(pasted, first, roles=[role or "unused" for role in plan.roles])
        assert plan.entries["o2 (%)"].keys in (FLOAT, {"node": 'ns=3;s="DB 1"."O2"'})
    else:
        assert (plan.obstacle, plan.outcomes["o2 (%)"].fault) == (None, None)
        assert plan.entries["o2 (%)"].keys == expected


@pytest.mark.parametrize(
    ("kind", "names"),
    {
        "int16": "INT SHORT 整型 整数 S16 16位有符号整数 signed_int",
        "uint16": "UINT WORD 无符号整型 U16 字 unsigned_short",
        "int32": "DINT LONG 长整型 32位整数 双整型",
        "uint32": "DWORD 双字 32位无符号整数",
        "float32": "REAL 浮点 浮点数 单精度浮点 实型 32-bit_float Float(CDAB)",
        "float64": "LREAL 双精度",
        "bool": "BOOL 开关量 位",
        None: "模拟量 STRING BCD 字符串 字节 32 Float_Inverse AI 数字 数位",
    }.items(),
)
def test_names_of_types(kind, names):
    assert {name: data_type(name) for name in names.split()} == dict.fromkeys(names.split(), kind)


@pytest.mark.parametrize(
    "pasted",
    [
        "o2,40001,WORD,0.1",
        with_column("K", "100"),
        with_column("转换", "CDAB"),
        with_column("Offset", "12", "40013"),
        with_column("系数\t倍率", "0.1\t10"),
    ],
)
def test_a_column_that_may_matter_waits_for_the_user(pasted):
    assert "marked column" in planned(pasted).obstacle


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("100\tREAL", "from 0 or from 1"),
        ("%MW100\tREAL", "no Modbus address"),
        ("4OOO1\tREAL", "no Modbus address"),
        ("40000\tREAL", "references start at"),
        ("\tREAL", "no address"),
        ("40001.0\tWORD", "or its bit 0"),
        ("40001\tBCD", "Type: 'BCD' is not understood"),
        ("40001\tREAL\t04", "different kinds of register"),
        ("40001\tINT\t03\t0-25", "a range but no scale"),
        ("40001\tREAL\no2\t40005\tREAL", "Lines 3, 4"),
    ],
)
def test_a_bad_line_is_refused_alone_and_for_its_own_reason(line, cause):
    plan = planned(f"Name\tAddress\tType\tFunction\tRange\nload\t40003\tREAL\t03\t0-600\no2\t{line}")
    assert not plan.obstacle and list(plan.entries) == ["load"]
    assert cause in plan.outcomes["o2 (%)"].fault


def test_what_is_taken_on_trust_is_said():
    def doubts(*words, **keys):
        return " ".join(planned(*words, **keys).entries["o2 (%)"].doubts)

    assert "40013 is taken as counted from 0" in doubts("o2,40013,INT", 0)
    assert "two registers on" in doubts("o2,40001,INT\nload,40003,INT")
    assert "may speak of a scale" in doubts(with_column("备注", "实际值×100"))
    assert not doubts("o2,40001,INT\nload,40002,INT")


def test_a_tag_never_gets_the_address_of_the_other_side():
    plan = plan_of("NOx(B),40003\nNOx,40005", ["NOx(A)", "NOx(B)"], Assumed())
    assert {tag: each.keys for tag, each in plan.entries.items()} == {"NOx(B)": {"ref": 40003}}


def test_a_line_under_another_name_is_taken_by_its_number():
    pasted = "Name\tAddress\tType\tRange\nAT101\t40001\tINT\t0-25"
    assert "No line names" in planned(pasted).obstacle
    plan = planned(pasted, raw_range=(0, 10_000), lines={"o2 (%)": 2})
    assert plan.entries["o2 (%)"].keys == COUNT | {"scale": 0.0025}


def test_a_list_replaces_what_an_earlier_one_said_and_brings_its_heartbeat_and_its_units():
    site = SITE + 'load = { device = "plc", address = 7, type = "int16", scale = 0.1, sentinels = [9] }\n'
    pasted = "名称\t从站地址\t地址\t类型\nload\t1\t40001\tREAL\no2\t5\t40001\tREAL\nPLC心跳\t1\t40003\tWORD"
    once = applied(plan := planned(pasted, heartbeat="heartbeat"), site, "plc")
    values = tomllib.loads(once)
    assert values["tags"] == {
        "load": {"device": "plc", "sentinels": [9]} | FLOAT,
        "o2 (%)": {"device": "plc_unit5"} | FLOAT,
        "heartbeat": {"device": "plc", "ref": 40003, "type": "uint16"},
    }
    devices = Site.model_validate(values).devices
    assert (devices["plc"].heartbeat.tag, devices["plc_unit5"].unit) == ("heartbeat", 5)
    assert applied(plan, once, "plc") == once


def test_a_list_past_the_limits_is_refused():
    for pasted in "a\n" * 20_001, "a" * 2001, "a\t" * 61:
        with pytest.raises(InputError, match="at most"):
            planned(pasted)
