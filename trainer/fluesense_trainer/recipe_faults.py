"""What can be wrong with a recipe. A check across keys starts its English with the key at fault."""

from fluesense.messages import Template

YEAR_FIRST = Template('write a time with its year first, such as "2026-03-02 08:00"')
EARLIER_FIRST = Template("write [from, until], with the earlier time first")
NO_MEMBER = Template("a formula needs at least one tag")
NOT_BOTH = Template("a tag has a column or a formula, not both; remove one")
FOR_ONE_REAGENT = Template("{key} is for a single reagent; with inputs, give it for each of them")
NO_OUTLET = Template("inputs.{name} needs outlet, the analyser behind that side's reactor")
KEY_MISSING = Template("{key} is missing; add it")
OVER_LIMIT = Template("setpoint = {setpoint:g} is above limit = {limit:g}; lower it")
SLIP_WITHOUT_LIMIT = Template("slip_limit raises the set point as far as limit allows; add limit")
SLIP_UNMEASURED = Template(
    "slip_limit needs both slip and inlet for {name}, since NOx alone cannot tell how large the slip is; "
    "slip may be an analyser, or a tag that holds tests by hand"
)
TWO_ROLES = Template("[dosing] gives {name!r} two roles; demand and slip each need a tag of their own")
NO_INPUT = Template("list at least one input besides the target")
LISTED_TWICE = Template("inputs lists {name!r} twice; remove one")
NO_PRESET = Template('[stages] changes a preset, and auto has none; set one, such as method = "lm_net"')
UNUSED_TAG = Template("[tags.{name}] is not the target or an input; {remedy}")
NO_FLAG = Template("tags.{name}.hold_when = {flag!r}: name its purge flag")
TOO_MANY_FLAGS = Template(
    "tags.{name}: with its members' it has over {most} flags; join them in a tag whose formula is max(...)"
)
CIRCULAR = Template("tags.{name} depends on itself; give the derived tag a name of its own")
NO_EFFECT = Template("tags.{name}.effect: only an input has an effect; remove it")
TARGET_UNREAD = Template("run_when.{name}: the target is not read without feedback; use an input")
NOT_AN_INPUT = Template("dosing.input = {name!r} is not among inputs; {remedy}")
TARGET_IN_ROLE = Template("[dosing] gives the target, {name!r}, a role; name another tag there")
ONE_ADVISER = Template("[absorber] and [dosing] each need a model of their own; remove one")
OWN_MODEL = Template('method = "{method}": [absorber] has a model of its own; remove method')
TARGET_IN_ABSORBER = Template("[absorber] gives the target, {name!r}, a role; name another tag there")
NO_TIME = Template("exclude names periods of time; add time, the export's time column")
NO_PERIOD = Template('{key} needs a period; add one, such as period = "10s"')
TOO_LONG = Template(
    '{key} = "{span}" is over the limit of {most:,} periods of {period}; shorten it or lengthen the period'
)
NO_MULTIPLE = Template('horizon = "{span}": use a multiple of the period, {period}')
