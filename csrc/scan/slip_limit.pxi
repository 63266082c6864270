# The limit on slip, as a least outlet for each side. Duty first moves to the sides that have room, and then the
# target rises, as far as the emission limit allows.

cdef double SLIP_AIM = 0.85  # of the limit, since the slip swings about its aim
cdef double KEPT_BACK = 0.02  # of what the emission limit allows, for upsets
cdef double LOWEST_SIDE = 0.5  # of the set point: no side takes more duty than this
cdef double SHIFT_S = 120  # the lag with which an aim moves
cdef double VERDICT_S = 600  # for which a side's state outlasts its cause


cdef struct Share:
    double weight  # in the target
    double slip_floor  # the outlet at which it slips as much as it may, on the target's scale
    double stuck_at  # its outlet if it can take no more reagent, and else 0
    bint slips_over


cdef struct Yielding:
    double shift  # of its aim from the set point
    double held_s
    AdviceState state


cdef double share_duty(int count, const Share* shares, double setpoint, double highest, double* aims) noexcept nogil:
    """Fills in each side's aim, by water-filling. Gives the target at which no side would slip too much."""
    cdef double least = 0, held, free, level = setpoint
    cdef bint binds = False
    cdef int side
    for side in range(count):
        aims[side] = fmax(fmax(shares[side].slip_floor, shares[side].stuck_at), LOWEST_SIDE * setpoint)
        least += shares[side].weight * aims[side]
        binds |= shares[side].slip_floor > setpoint
    for _ in range(count):
        held = free = 0
        for side in range(count):
            held += shares[side].weight * aims[side] * (aims[side] > level)
            free += shares[side].weight * (aims[side] <= level)
        level = (setpoint - held) / free if free else level
    for side in range(count):
        aims[side] = fmax(aims[side], level) * fmin(highest / least, 1) if binds else setpoint
        aims[side] = fmin(aims[side], fmax(shares[side].slip_floor, setpoint))
    return least if binds else setpoint


def shared_duty(shares, double setpoint, double highest):
    """`share_duty`, for tests."""
    cdef Share given[MAX_REAGENTS]
    cdef double aims[MAX_REAGENTS]
    for side, share in enumerate(shares[:MAX_REAGENTS]):
        given[side] = share
    share_duty(len(shares[:MAX_REAGENTS]), given, setpoint, highest, aims)
    return [aims[side] for side in range(len(shares[:MAX_REAGENTS]))]


@cython.final
cdef class SlipLimit:
    cdef readonly bytearray memory
    cdef Yielding* sides
    cdef double limit, period_s
    cdef int count

    def __init__(self, double limit, int count, double period_s):
        self.limit, self.count, self.period_s = limit, count, period_s
        self.memory = bytearray(count * sizeof(Yielding))
        self.sides = <Yielding*>address(self.memory)

    cdef inline Share share_of(self, Estimator estimator, int place, Side side, SlipFilter slip) noexcept nogil:
        """In the gas that the plan expects."""
        cdef const double* state = estimator.kalman.state + place * SIDE_STATES
        cdef Gas gas = (&side.terms.gas)[1 + side.past_count + side.planner.count // 2]
        cdef double units = slip.units_for(SLIP_AIM * self.limit, duty_in(&side.reactor, gas, side.terms.heat))
        cdef double shown = gas.inlet * exp(state[<int>PROBE_ERROR] - units)
        cdef bint takes_more = side.state in (FREE, RATE_LIMITED, LEAST_OUTPUT)
        return Share(
            estimator.weights[place] * side.bias, shown / side.bias + estimator.offset(),
            0 if takes_more else state[<int>SHOWN_OUTLET] / side.bias + estimator.offset(),
            slip.now.modelled + slip.shift() > log(self.limit),
        )

    cdef double step(self, const Share* shares, double setpoint, double permitted) noexcept nogil:
        """Gives how far the target is let rise."""
        cdef double aims[MAX_REAGENTS]
        cdef double highest = fmax((1 - KEPT_BACK) * permitted, setpoint), rise = 0
        cdef bint spent = share_duty(self.count, shares, setpoint, highest, aims) > highest
        cdef Yielding* it
        cdef AdviceState state
        cdef int side
        for side in range(self.count):
            it = &self.sides[side]
            if isfinite(aims[side] - setpoint):
                it.shift += fmin(self.period_s / SHIFT_S, 1) * (aims[side] - setpoint - it.shift)
            rise += shares[side].weight * it.shift
            state = SLIP_LIMITED if it.shift > KEPT_BACK * setpoint else FREE
            state = SLIP_EXCEEDED if spent and shares[side].slips_over else state
            it.held_s = 0 if state >= it.state else it.held_s + self.period_s
            if state > it.state or it.held_s > VERDICT_S:
                it.state, it.held_s = state, 0
        return rise
