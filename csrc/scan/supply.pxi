# From the advice to the meter: whether the PLC asks for what is advised, and the supply gives what is asked for.

cdef double QUICK_S = 30, MOVE_S = 300, ANSWER_S = 900  # moves are what lies between the first two
cdef double ANSWERS = 0.55, NO_LONGER_ANSWERS = 0.75  # the share of the moves that is left unanswered
cdef double MOST_OFFSET = 0.25  # of the flow


cdef struct Echo:
    double asked[2]  # through a quick and a slow lag
    double gap[2]
    double moved, left  # recent means
    bint answers


cdef struct SupplyState:
    Echo plc, supply
    double advice  # of the scan before; NaN if there was none
    double expected  # the flow, if the supply is as in training
    double offset  # of the meter from that


cdef inline void listen(Echo* echo, double asked, double got, double noise, const double* rates) noexcept nogil:
    """Only moves count, since a flow that is near the advice may be the PLC's own, and one that is far from it
    may be following through a meter that has drifted."""
    cdef int i
    if not isfinite(asked - got):
        echo.asked[0] = NAN
        return
    if isnan(echo.asked[0]):
        echo.asked[0] = echo.asked[1] = asked
        echo.gap[0] = echo.gap[1] = got - asked
    for i in range(2):
        echo.asked[i] += rates[i] * (asked - echo.asked[i])
        echo.gap[i] += rates[i] * (got - asked - echo.gap[i])
    echo.moved += rates[2] * (fabs(echo.asked[0] - echo.asked[1]) - echo.moved)
    echo.left += rates[2] * (fabs(echo.gap[0] - echo.gap[1]) - echo.left)
    echo.answers = echo.left - noise < (NO_LONGER_ANSWERS if echo.answers else ANSWERS) * echo.moved


cdef inline double rate_of(double period_s, double lag_s) noexcept nogil:
    return 1 - exp(-period_s / lag_s)


@cython.final
cdef class Supply:
    """It sees each scan once, however often an undoing goes through it."""

    cdef readonly bytearray memory
    cdef SupplyState* now
    cdef double rates[3]
    cdef double rate, noise

    def __init__(self, double rate, double noise, double period_s):
        self.rate, self.memory = rate, bytearray(sizeof(SupplyState))
        self.rates[:] = [rate_of(period_s, QUICK_S), rate_of(period_s, MOVE_S), rate_of(period_s, ANSWER_S)]
        self.noise = noise * sqrt(self.rates[0] / 2)
        self.now = <SupplyState*>address(self.memory)
        self.now.advice = self.now.expected = self.now.plc.asked[0] = self.now.supply.asked[0] = NAN

    cdef void observe(self, double flow, double demand, bint unlimited) noexcept nogil:
        """`demand` is NaN where there is no such tag. Then a PLC that ignores us is like a supply that fails."""
        cdef SupplyState* now = self.now
        cdef double asked = now.advice if isnan(demand) else demand
        now.expected = flow - now.offset if isnan(now.expected) else now.expected + self.rate * (asked - now.expected)
        listen(&now.supply, now.expected, flow, self.noise, self.rates)
        listen(&now.plc, now.advice, demand, self.noise, self.rates)
        if isnan(demand):
            now.plc.answers = now.supply.answers
        if isfinite(now.expected - flow) and now.supply.answers and unlimited:
            now.offset += self.rates[1] * (between(flow - now.expected, -MOST_OFFSET * fabs(flow), MOST_OFFSET * fabs(flow)) - now.offset)
        elif not now.supply.answers:
            now.offset -= self.rates[2] * now.offset

    cdef inline bint follows(self) noexcept nogil:
        return self.now.plc.answers and self.now.supply.answers and not isnan(self.now.advice)

    cdef inline bint gives_less(self) noexcept nogil:
        return self.now.supply.gap[0] < self.now.offset
