# From the advice to the meter: whether the PLC asks for what is advised, and the supply gives what is asked for.

cdef double QUICK_S = 30, MOVE_S = 300, ANSWER_S = 900  # moves are what lies between the first two
cdef double ANSWERS = 0.5, NO_LONGER_ANSWERS = 0.7  # the share of the moves that is left unanswered
cdef double LEAST_GAP = 0.03, MOST_OFFSET = 0.25  # of the flow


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
    bint gave_more, gave_less  # than was asked for, under this advice and since the supply last answered
    bint by_flow  # whether the demand is unread, so that only the flow shows what the PLC does


cdef inline void listen(Echo* echo, double asked, double got, double noise, const double* rates) noexcept nogil:
    """Moves count most, since a flow that is near the advice may be the PLC's own, and one that is somewhat off
    may be following through a meter that has drifted. Moves within the noise change no verdict."""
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
    if echo.answers:
        echo.answers = echo.left - noise <= NO_LONGER_ANSWERS * echo.moved
    else:
        echo.answers = echo.left < ANSWERS * echo.moved
    echo.answers &= fabs(echo.gap[1]) <= MOST_OFFSET * fabs(got) + noise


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
        self.now.supply.answers = True

    cdef void observe(self, double flow, double demand, bint unlimited) noexcept nogil:
        """`demand` is NaN where there is no such tag. Then a supply that fails is like a PLC that ignores us."""
        cdef SupplyState* now = self.now
        cdef double asked = now.advice if isnan(demand) else demand
        cdef double most = MOST_OFFSET * fabs(flow)
        now.expected = flow - now.offset if isnan(now.expected) else now.expected + self.rate * (asked - now.expected)
        if isnan(demand) != now.by_flow:  # the gap is about to mean something else
            now.by_flow, now.supply.answers, now.plc.asked[0], now.supply.asked[0] = isnan(demand), True, NAN, NAN
        if now.by_flow:
            listen(&now.plc, now.expected, flow, self.noise, self.rates)
        else:
            listen(&now.plc, now.advice, demand, self.noise, self.rates)
            listen(&now.supply, now.expected, flow, self.noise, self.rates)
        if not (now.plc.answers if now.by_flow else now.supply.answers):
            now.offset -= self.rates[2] * now.offset
        elif unlimited and isfinite(now.expected - flow):
            now.offset += self.rates[1] * (between(flow - now.expected, -most, most) - now.offset)
        if now.supply.answers or isnan(now.advice):
            now.gave_more = now.gave_less = False
        if not now.supply.answers:
            now.gave_more, now.gave_less = now.gave_more or self.strays() > 0, now.gave_less or self.strays() < 0

    cdef inline bint follows(self) noexcept nogil:
        return self.now.plc.answers and self.now.supply.answers and not isnan(self.now.advice)

    cdef inline int strays(self) noexcept nogil:
        """1 while the supply gives clearly more than is asked for, and -1 while less."""
        cdef double gap = self.now.supply.gap[0] - self.now.offset, least = LEAST_GAP * fabs(self.now.expected)
        return (gap > least) - (gap < -least)

    cdef inline int surplus(self) noexcept nogil:
        """Of a supply that is held at a bound. One that strays both ways is only slower than the plan expects, and
        the advice answers for what follows."""
        return 0 if self.now.gave_more == self.now.gave_less else self.strays()
