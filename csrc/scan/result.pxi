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

REASONS = tuple(bit.name.lower() for bit in Bit)
QUALITIES = tuple(grade.name.lower() for grade in Grade)


cdef struct Result:
    double value  # value, lower and upper are NaN when the grade is bad
    double lower
    double upper
    double advice  # NaN unless it may be used
    double flow  # the measured reagent flow; NaN when invalid or without dosing
    double reading  # the target's analyser; NaN unless it is real and the model has feedback
    int32_t grade
    int32_t bits


cpdef tuple reason_names(int bits):
    return tuple([name for place, name in enumerate(REASONS) if bits >> place & 1])


@cython.final
@cython.freelist(8)
cdef class Output:
    """One period's estimate. `value`, `lower` and `upper` are NaN when `quality` is "bad"."""

    cdef Result result

    def __init__(self, value=NAN, lower=NAN, upper=NAN, grade=BAD, bits=0, advice=NAN, flow=NAN, reading=NAN):
        self.result = Result(value, lower, upper, advice, flow, reading, grade, bits)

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
        return None if isnan(self.result.advice) else self.result.advice

    @property
    def flow(self):
        return self.result.flow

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
            f"quality={self.quality!r}, reasons={self.reasons}, advice={self.advice})"
        )
