# What one scan yields. The numbers are those of the register block.

cpdef enum Grade:
    BAD = 0
    UNCERTAIN = 1
    GOOD = 2

cpdef enum Bit:
    WARMING_UP = 1
    INPUT_MISSING = 2
    INPUT_INVALID = 4
    ANALYSER_HELD = 8
    OUTSIDE_ENVELOPE = 16
    INPUT_SUBSTITUTED = 32
    BIAS_AT_LIMIT = 64
    INHIBITED = 128
    OVERRUN = 256
    SHADOW = 512
    ADVICE_LIMITED = 1024
    STOPPED = 2048
    RETRAINING_DUE = 4096
    INSTRUMENT_SUSPECT = 8192
    REAGENT_SATURATED = 16384
    FEEDBACK_SUSPECT = 32768

cdef enum FaultKind:
    NO_FAULT = -1
    MISSING, INVALID, HELD, FROZEN, SPIKE, JUMP, STUCK, DRIFT, OUTSIDE, SHUTDOWN, STANDSTILL, BIAS, UNEXPLAINED

FAULT_KINDS = (
    "missing", "invalid", "held", "frozen", "spike", "jump", "stuck", "drift",
    "outside_envelope", "inhibited", "device_stopped", "bias_at_limit", "unexplained",
)
Fault = namedtuple("Fault", "tag kind")

cdef enum:
    MAX_REAGENTS = 8

REASONS = tuple(bit.name.lower() for bit in Bit)
QUALITIES = tuple(grade.name.lower() for grade in Grade)


cdef struct Result:
    double value  # value, lower and upper are NaN when the grade is bad
    double lower
    double upper
    double reading  # the target's analyser; NaN unless it is real and the model has feedback
    int32_t grade
    int32_t bits
    int32_t fault_tag  # the place of the tag that weighs most on the grade, or -1
    int32_t fault_kind
    double advices[MAX_REAGENTS]  # NaN unless it may be used
    double flows[MAX_REAGENTS]  # as measured; NaN when invalid or without dosing


cdef inline void clear(Result* result, int grade, int bits) noexcept nogil:
    cdef int i
    result.value = result.lower = result.upper = result.reading = NAN
    result.grade, result.bits, result.fault_tag, result.fault_kind = grade, bits, -1, NO_FAULT
    for i in range(MAX_REAGENTS):
        result.advices[i] = result.flows[i] = NAN


def result_type(int reagents):
    """A row of a replay: a `Result` without its spare reagents. `advice` and `flow` are the first one's."""
    fields = [(name, "f8") for name in ("value", "lower", "upper", "reading")]
    fields += [(name, "i4") for name in ("grade", "bits", "fault_tag", "fault_kind")]
    each = (max(reagents, 1),)
    return np.dtype([*fields, ("advice", "f8"), ("flow", "f8"), ("advices", "f8", each), ("flows", "f8", each)])


cdef inline void put_row(uint8_t* rows, Py_ssize_t row, const Result* result, int reagents) noexcept nogil:
    """As `result_type` lays it out."""
    cdef size_t to_advice = <const char*>&result.advices[1] - <const char*>result, to_flow = to_advice + sizeof(double)
    cdef size_t of_reagents = reagents * sizeof(double)
    cdef uint8_t* start = rows + row * (to_flow + 2 * of_reagents)
    memcpy(start, result, to_advice)
    memcpy(start + to_advice, result.flows, sizeof(double))
    memcpy(start + to_flow, result.advices, of_reagents)
    memcpy(start + to_flow + of_reagents, result.flows, of_reagents)


cpdef tuple reason_names(int bits):
    return tuple([name for place, name in enumerate(REASONS) if bits >> place & 1])


@cython.final
@cython.freelist(8)
cdef class Output:
    """One period's estimate. `value`, `lower` and `upper` are NaN when `quality` is "bad"."""

    cdef Result result
    cdef tuple tags, reagents  # the names that the result's places stand for

    def __init__(
        self, value=NAN, lower=NAN, upper=NAN, grade=BAD, bits=0, advice=NAN, flow=NAN, reading=NAN, fault=None
    ):
        cdef Result* result = &self.result
        clear(result, grade, bits)
        result.value, result.lower, result.upper, result.reading = value, lower, upper, reading
        result.advices[0], result.flows[0] = advice, flow
        self.tags = self.reagents = ()
        if fault:
            self.tags, result.fault_tag, result.fault_kind = (fault[0],), 0, FAULT_KINDS.index(fault[1])

    @property
    def value(self):
        return self.result.value

    @property
    def lower(self):
        return self.result.lower

    @property
    def upper(self):
        return self.result.upper

    @property
    def quality(self):
        return QUALITIES[self.result.grade]

    @property
    def reasons(self):
        return reason_names(self.result.bits) if self.result.bits else ()

    @property
    def advice(self):
        return None if isnan(self.result.advices[0]) else self.result.advices[0]

    @property
    def advices(self):
        cdef double* flows = self.result.advices
        return {name: None if isnan(flows[i]) else flows[i] for i, name in enumerate(self.reagents)}

    @property
    def flow(self):
        return self.result.flows[0]

    @property
    def flows(self):
        return {name: self.result.flows[i] for i, name in enumerate(self.reagents)}

    @property
    def fault(self):
        if self.result.fault_tag < 0:
            return None
        return Fault(self.tags[self.result.fault_tag], FAULT_KINDS[self.result.fault_kind])

    @property
    def reading(self):
        return self.result.reading

    @property
    def grade(self):
        return self.result.grade

    @property
    def bits(self):
        return self.result.bits

    def __repr__(self):
        return (
            f"Output(value={self.value}, lower={self.lower}, upper={self.upper}, "
            f"quality={self.quality!r}, reasons={self.reasons}, advice={self.advice}, fault={self.fault})"
        )
