# A sensor's slips: a filter for each side whose slip has a scale, a trend for the others, and the limit.

cdef double TREND_S = 600


cdef struct Trend:
    double waste  # over the usual, and smoothed
    bint known  # whether the side's store is, in this scan


@cython.final
cdef class Slips:
    cdef readonly list memories, filter_list
    cdef void* filters[MAX_REAGENTS]  # NULL for a side that has none
    cdef Trend* trends
    cdef Controller controller
    cdef SlipLimit limit
    cdef int reagent_of[MAX_REAGENTS]
    cdef double trend_rate
    cdef object advice, reagents

    def __init__(self, Controller controller, advice, double period_s):
        self.controller, self.advice, self.trend_rate = controller, advice, min(period_s / TREND_S, 1)
        self.reagents = [each for each in advice.reagents if each.control]
        self.filter_list = [
            SlipFilter(each.slip_model, period_s) if each.slip_model and not each.control.reactor.linear else None
            for each in self.reagents
        ]
        cdef int side
        for side, each in enumerate(self.filter_list):
            self.filters[side] = <void*>each if each else NULL
            self.reagent_of[side] = advice.reagents.index(self.reagents[side])
        self.memories = [bytearray(controller.count * sizeof(Trend)), *[each.memory for each in self.filter_list if each]]
        self.trends = <Trend*>address(self.memories[0])
        if advice.slip_limit and advice.limit and all(self.filter_list):
            self.limit = SlipLimit(advice.slip_limit, controller.count, period_s)
            self.memories.append(self.limit.memory)

    cdef double step(self, const Result* result, int lost_sides, double setpoint, double permitted) noexcept nogil:
        """Between the estimate and the plan. Moves each side's aim, and gives how far the set point gives way."""
        cdef Share shares[MAX_REAGENTS]
        cdef Terms* terms
        cdef double rise
        cdef bint good
        cdef int side
        for side in range(self.controller.count):
            good = result.grade == GOOD and not lost_sides >> self.reagent_of[side] & 1
            self.follow(side, <Side>self.controller.sides[side], good, not result.bits & INSTRUMENT_SUSPECT)
        if self.limit is None or not self.controller.now.started:
            return 0
        for side in range(self.controller.count):
            shares[side] = self.limit.share_of(
                self.controller.estimator, side, <Side>self.controller.sides[side], <SlipFilter>self.filters[side]
            )
        rise = self.limit.step(shares, setpoint, permitted)
        for side in range(self.controller.count):
            terms = (<Side>self.controller.sides[side]).terms
            terms.aim += self.limit.sides[side].shift
        return rise

    cdef inline void follow(self, int place, Side side, bint good, bint witnessed) noexcept nogil:
        cdef Trend* trend = &self.trends[place]
        cdef Condition then = condition_of(&self.controller.estimator.kalman, place)
        cdef Schedule at
        cdef Duty duty
        cdef double waste
        trend.known = good and self.controller.now.started and not side.reactor.linear
        trend.known &= side.pipeline.blind <= self.controller.longest_blind
        if trend.known and self.filters[place]:
            duty = present_duty(side, then)
            trend.known = isfinite(duty.units + duty.gas + duty.heat + duty.inlet)
            if trend.known:
                (<SlipFilter>self.filters[place]).follow(
                    modelled_slip(&(<SlipFilter>self.filters[place]).model, duty), side.terms.slip, witnessed
                )
        elif self.filters[place]:
            (<SlipFilter>self.filters[place]).wait(side.terms.slip)
        elif trend.known:
            at = schedule(&side.reactor, side.terms.gas, side.terms.heat)
            waste = balance(&side.reactor, &at, &then).waste / side.reactor.waste
            trend.waste = trend.waste + self.trend_rate * (waste - trend.waste) if trend.waste > 0 else waste

    cdef inline AdviceState state_of(self, int side) noexcept nogil:
        """What the slip says of a side comes before its rate, and after whatever else holds it."""
        cdef AdviceState state = (<Side>self.controller.sides[side]).state
        if self.limit is None or state > RATE_LIMITED or self.limit.sides[side].state == FREE:
            return state
        return self.limit.sides[side].state

    cdef dict estimates(self):
        return {
            reagent.input: each.estimate
            for side, (reagent, each) in enumerate(zip(self.reagents, self.filter_list))
            if each and self.trends[<int>side].known
        }

    cdef dict tracked(self):
        cdef int side
        states = {}
        for side, (reagent, each) in enumerate(zip(self.reagents, self.filter_list)):
            if self.trends[side].known and each:
                states[f"slip:{reagent.input}"], states[f"activity:{reagent.input}"] = each.estimate[0], each.activity
            elif self.trends[side].known:
                states[f"slip_trend:{reagent.input}"] = self.trends[side].waste
                states[f"activity:{reagent.input}"] = exp(condition_of(&self.controller.estimator.kalman, side).activity)
        return states

    cdef list faults(self):
        return [Fault(reagent.slip, each.fault) for reagent, each in zip(self.reagents, self.filter_list) if each and each.fault]

    cdef void trust(self):
        for each in self.filter_list:
            if each and each.fault:
                each.trust()
