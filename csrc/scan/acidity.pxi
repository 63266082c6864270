# The pH set point. A higher pH costs far less in limestone than it saves in pumps, so it goes down only where no
# pump can be spared anyway, or to clear blinded limestone.

cdef double PH_STEP = 0.05, PH_STEP_S = 600  # a larger step makes the pH loop overfeed
cdef double ROOM_TO_LOWER = 0.5, ROOM_TO_RAISE = 0.65, ROOM_TO_CURE = 0.8  # shares of the allowed outlet
cdef double BLINDED_LOSS = 0.04  # of the transfer units, beside those of the last days
cdef double LATELY_S = 1800, USUALLY_S = 3 * 86400
cdef double LONGEST_CURE_S = 8 * 3600  # a loss that outlasts it has another cause
cdef double RETREAT = 0.1, RETREAT_S = 7 * 86400  # each blinding lowers the top of the range, for that long


cdef struct Liquor:
    double setpoint  # NaN before the first
    double waited_s
    double lately, usually  # the tower's drift
    double blinded_s  # 0 while it is not
    double retreat


@cython.final
cdef class Acidity:
    cdef readonly bytearray memory
    cdef Liquor* liquor
    cdef PumpChoice choice
    cdef double low, high, period_s

    def __init__(self, ph_range, PumpChoice choice, double period_s):
        self.low, self.high = ph_range or (0.0, 0.0)
        self.choice, self.period_s = choice, period_s
        self.memory = bytearray(sizeof(Liquor))
        self.liquor = <Liquor*>address(self.memory)
        self.liquor.setpoint = self.liquor.usually = NAN

    cdef inline void watch_for_blinding(self, double drift) noexcept nogil:
        cdef Liquor* liquor = self.liquor
        if isnan(liquor.usually):
            liquor.lately = liquor.usually = drift
        liquor.lately += (drift - liquor.lately) * fmin(self.period_s / LATELY_S, 1)
        liquor.usually += (drift - liquor.usually) * self.period_s / USUALLY_S
        liquor.retreat = fmax(liquor.retreat - RETREAT * self.period_s / RETREAT_S, 0)
        if liquor.usually - liquor.lately > BLINDED_LOSS / (2 if liquor.blinded_s else 1):
            liquor.retreat += 0 if liquor.blinded_s else RETREAT
            liquor.blinded_s += self.period_s
        else:
            liquor.blinded_s = 0
        if liquor.blinded_s > LONGEST_CURE_S:
            liquor.usually, liquor.blinded_s = liquor.lately, 0

    cdef inline double usage_at(self, const Situation* now, int pumps, double ph) noexcept nogil:
        cdef Situation supposed = now[0]
        supposed.ph = ph
        return self.choice.usage(&supposed, pumps)

    cdef double setpoint(self, const Situation* now) noexcept nogil:
        cdef Liquor* liquor = self.liquor
        cdef int wanted = self.choice.course.wanted, steps = 0
        cdef double ph = now.sensed.ph if isnan(liquor.setpoint) else liquor.setpoint
        cdef double top = self.high - PH_STEP * floor(liquor.retreat / PH_STEP + 0.5)
        cdef bint at_least = count_of(wanted) <= self.choice.least
        liquor.waited_s += self.period_s
        if liquor.waited_s >= PH_STEP_S and now.fresh:
            if self.usage_at(now, now.running | now.free, ph) > 1:  # the pumps can do no more
                steps, top = 1, self.high
            elif liquor.blinded_s or ph > top + PH_STEP / 2:
                steps = -(self.usage_at(now, now.running | now.free, ph - PH_STEP) < ROOM_TO_CURE)
            elif at_least and self.usage_at(now, wanted, ph - PH_STEP) < ROOM_TO_LOWER:
                steps = -1
            elif not at_least or self.usage_at(now, wanted, ph) > ROOM_TO_RAISE:
                steps = ph < top - PH_STEP / 2
            liquor.waited_s = 0
        liquor.setpoint = between((floor(ph / PH_STEP + 0.5) + steps) / (1 / PH_STEP), self.low, self.high)
        return liquor.setpoint
