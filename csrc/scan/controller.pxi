# The law of dosing: the filter, then a plan for each side, under one working set point.

cdef double TRIM_S = 4 * 3600
cdef double LARGEST_TRIMMED = 1.5  # of the history's RMS; an upset is no offset
cdef double WITHOUT_AN_INPUT = 2  # times the history's RMS, since the plant's own control would miss that input too
cdef double PROVING = 1.1
cdef double UNANSWERED_CUT = 0.9  # of the flow
cdef double DEEPEST_CUT = 0.6  # of the flow that holds the aim; the PLC may have to take over from there

cpdef enum AdviceState:
    FREE, RATE_LIMITED, LEAST_OUTPUT, MOST_OUTPUT, CEILING, SATURATED, SUPPLY_CAPPED, NOT_FOLLOWED, SLIP_LIMITED
    SLIP_EXCEEDED, OFF_QUALITY, OFF_SIDE, OFF_SETPOINT, OFF_WORSE, OFF_UNTRAINED

ADVICE_STATES = tuple(state.name.lower() for state in AdviceState)


cdef struct Terms:  # fluesense.model.advice.Terms; the gas over each span follows them
    float reading, flow, demand, slip, aim, ceiling, heat
    Gas gas


cdef struct Pipeline:
    double grid  # the flow behind the meter's lag
    double dearness  # see travel.pxi
    int64_t scans
    int64_t blind  # scans since an analyser last corrected this side


cdef struct Prospect:
    Condition reactor  # now, rather than in the analyser's time
    Schedule at  # in the gas of the plan's middle
    double probe_error, aim


@cython.final
cdef class Side:
    """One reagent. Its model runs on the measured flow, never on the advice, so that nothing can wind up."""

    cdef readonly bytearray memory
    cdef Reactor reactor
    cdef Planner planner
    cdef Supply supply
    cdef float[::1] said
    cdef Terms* terms
    cdef const Gas* forecast  # one for each span of the plan
    cdef Pipeline* pipeline
    cdef double* fed  # a ring of `grid`, over the dead time
    cdef int past[MAX_SPANS]
    cdef int past_count, dead
    cdef double bias, low, high, max_step, price, travel, period_s
    cdef double advice, shortfall  # the latter is how far the least outlet lies above the aim
    cdef bint saturated
    cdef AdviceState state

    def __init__(self, control, double period_s):
        self.reactor, self.bias = control.reactor.model_dump(), control.bias
        self.planner = Planner(control.spans, control.price, control.supply_rate, self.reactor.grid_rate)
        self.supply = Supply(control.supply_rate, control.flow_noise, period_s)
        (self.low, self.high), self.max_step = control.range, control.max_step
        self.price, self.travel, self.period_s = control.price, control.travel, period_s
        self.past_count, self.dead = len(control.past_spans), sum(control.past_spans)
        cdef int place
        for place in range(self.past_count):
            self.past[place] = control.past_spans[place]
        self.said = np.zeros(control.term_count, np.float32)
        self.terms = <Terms*>&self.said[0]
        self.forecast = &self.terms.gas + 1 + self.past_count
        self.memory = bytearray(sizeof(Pipeline) + (self.dead + 1) * sizeof(double))
        self.pipeline = <Pipeline*>address(self.memory)
        self.fed = <double*>(self.pipeline + 1)
        self.advice, self.state = NAN, OFF_QUALITY

    cdef inline double* fed_ago(self, int64_t scans) noexcept nogil:
        return &self.fed[(self.pipeline.scans + self.dead + 1 - scans) % (self.dead + 1)]

    cdef void estimate(self, const Kalman* kalman, int side, bint afresh) noexcept nogil:
        cdef Terms* terms = self.terms
        cdef Pipeline* pipeline = self.pipeline
        cdef Schedule at = schedule(&self.reactor, terms.gas, terms.heat)
        cdef int ago
        if afresh:
            pipeline[0] = Pipeline(terms.flow, pipeline.dearness, 0, 0)
            for ago in range(self.dead + 1):
                self.fed[ago] = terms.flow
            start_side(kalman, side, &self.reactor, &at, terms.aim if isnan(terms.reading) else terms.reading, terms.flow)
        pipeline.grid += self.reactor.grid_rate * (terms.flow - pipeline.grid)
        pipeline.scans += 1
        self.fed_ago(0)[0] = pipeline.grid
        predict_side(kalman, side, &self.reactor, &at, self.fed_ago(self.dead)[0])
        correct_side(kalman, side, &self.reactor, terms.reading)

    cdef Condition present(self, Condition now) noexcept nogil:
        """From the analyser's time, on the flows that are already under way."""
        cdef int place, scan, ago = self.dead
        cdef Schedule at
        cdef double fed
        for place in range(self.past_count):
            at, fed = schedule(&self.reactor, (&self.terms.gas)[1 + place], self.terms.heat), 0
            for scan in range(self.past[place]):
                ago -= 1
                fed += self.fed_ago(ago)[0]
            now.stored = advance(&self.reactor, &at, &now, fed / self.past[place], self.past[place]).stored
        return now

    cdef Prospect look_ahead(self, const Kalman* kalman, int side, double offset) noexcept nogil:
        """`offset` is the stack's. It also finds whether the side is saturated."""
        cdef Prospect ahead
        ahead.reactor, ahead.aim = self.present(condition_of(kalman, side)), (self.terms.aim - offset) * self.bias
        ahead.probe_error = kalman.state[side * SIDE_STATES + PROBE_ERROR] * self.reactor.probe_fading ** self.dead
        ahead.at = schedule(&self.reactor, self.forecast[self.planner.count // 2], self.terms.heat)
        cdef double least = least_outlet(&self.reactor, &ahead.at, ahead.reactor)
        self.shortfall = fmax(least * probe_factor(&self.reactor, ahead.probe_error) - ahead.aim, 0)
        self.saturated = self.shortfall > 0 and flow_for(&self.reactor, &ahead.at, ahead.reactor, least) < self.high
        return ahead

    cdef void advise(self, Prospect ahead, double last) noexcept nogil:
        """`last` is the advice of the scan before. The plan is on the meter's scale."""
        cdef Terms* terms = self.terms
        cdef double meter_offset = self.supply.now.offset, outlet = ahead.aim / probe_factor(&self.reactor, ahead.probe_error)
        cdef double high = between(terms.ceiling - fmax(meter_offset, 0), self.low, self.high)
        cdef double low = DEEPEST_CUT * flow_for(&self.reactor, &ahead.at, ahead.reactor, outlet)
        if self.saturated:  # a cut would raise the outlet, which a wrong filter takes for still less activity
            low = self.proving_flow(&ahead.at, ahead.aim)
        if not self.supply.now.supply.answers:  # its meter may be stuck, and the flow's own loop would then shut the valve
            low = fmax(low, UNANSWERED_CUT * terms.flow)
        if isnan(last):
            last = between(terms.flow - meter_offset if isnan(terms.demand) else terms.demand, self.low, self.high)
            self.planner.start(last + meter_offset)
        self.planner.price = self.price * exp(self.pipeline.dearness)
        self.advice = self.planner.plan(&self.reactor, self.forecast, Outset(
            ahead.reactor, ahead.probe_error, terms.heat, terms.flow, self.pipeline.grid, ahead.aim + self.shortfall,
            last + meter_offset, between(low, self.low + meter_offset, high + meter_offset), high + meter_offset, self.max_step,
        )) - meter_offset
        self.state = SATURATED if self.saturated else self.restraint(last, high)
        self.advice = between(self.advice, self.low, self.high) if isfinite(self.advice + ahead.aim) else NAN
        self.pipeline.dearness = dearness_after(self.pipeline.dearness, self.advice - last, self.travel, self.period_s)

    cdef inline double proving_flow(self, const Schedule* at, double aim) noexcept nogil:
        """Enough to disprove a false saturation: more than the reactor of training needed, unless that saturates it."""
        cdef Condition trained = Condition(0, 0, 0)
        cdef double saturating = flow_for(&self.reactor, at, trained, least_outlet(&self.reactor, at, trained))
        return fmin(PROVING * flow_for(&self.reactor, at, trained, aim), saturating)

    cdef double yield_of(self, Condition now) noexcept nogil:
        """What a unit of flow achieves at the usual point, over what it did in training. Readings fix that far
        better than they divide it between the strength and the activity."""
        cdef Schedule at = schedule(&self.reactor, Gas(self.reactor.inlet, 1), 0)
        cdef Condition trained = Condition(self.reactor.stored, 0, 0)
        cdef double outlet = balance(&self.reactor, &at, &trained).outlet
        return flow_for(&self.reactor, &at, trained, outlet) / flow_for(&self.reactor, &at, now, outlet)

    cdef inline void rest(self, AdviceState why, const Prospect* ahead) noexcept nogil:
        """With no advice, the filter may have little to go by, so the readings must bear a saturation out."""
        self.state = why
        if self.saturated:
            self.saturated = not self.terms.reading <= ahead.aim and PROVING * self.terms.flow >= self.proving_flow(&ahead.at, ahead.aim)

    cdef inline AdviceState restraint(self, double last, double high) noexcept nogil:
        cdef double rounding = 1e-9 * (self.high - self.low)
        if self.advice <= self.low + rounding:
            return LEAST_OUTPUT
        if not self.supply.now.plc.answers:
            return NOT_FOLLOWED
        if self.supply.surplus():
            return SUPPLY_CAPPED if self.supply.surplus() < 0 else LEAST_OUTPUT
        if self.advice >= high - rounding:
            return CEILING if high < self.high else MOST_OUTPUT
        return RATE_LIMITED if fabs(self.advice - last) >= self.max_step - rounding else FREE


cdef struct Steering:
    double trim  # of the set point, for what skewed errors and the model's faults leave of the mean
    bint started


@cython.final
cdef class Controller:
    cdef readonly bytearray memory
    cdef list side_list
    cdef void* sides[MAX_REAGENTS]
    cdef int count
    cdef Estimator estimator
    cdef Watchdog watchdog
    cdef Steering* now
    cdef double swings, trim_rate
    cdef int64_t longest_blind

    def __init__(self, controls, advice, double period_s):
        self.side_list, self.count = [Side(each, period_s) for each in controls], len(controls)
        cdef int side
        for side in range(self.count):
            self.sides[side] = <void*>self.side_list[side]
        self.estimator, self.watchdog = Estimator([each.weight for each in controls], advice.stack), Watchdog(period_s)
        self.swings, self.trim_rate, self.longest_blind = advice.own_swings, period_s / TRIM_S, advice.blind_scans
        self.memory = bytearray(sizeof(Steering))
        self.now = <Steering*>address(self.memory)

    @property
    def taught(self):
        """The memories that an undoing sets back."""
        sides = [memory for side in self.side_list for memory in (side.memory, (<Side>side).planner.memory)]
        return [self.memory, self.estimator.memory, self.watchdog.memory, *sides]

    @property
    def supplies(self):
        return [(<Side>side).supply.memory for side in self.side_list]

    cdef void estimate(self, double reading, bint restart) noexcept nogil:
        """Once each side's terms are filled in. `reading` is the target's."""
        cdef Kalman* kalman = &self.estimator.kalman
        cdef bint afresh = restart or not self.now.started, stack_reads = self.estimator.has_stack and isfinite(reading)
        cdef double total = 0
        cdef Pipeline* pipeline
        cdef int place
        for place in range(self.count):
            (<Side>self.sides[place]).estimate(kalman, place, afresh)
            pipeline = (<Side>self.sides[place]).pipeline
            pipeline.blind = 0 if stack_reads or isfinite((<Side>self.sides[place]).terms.reading) else pipeline.blind + 1
        if self.estimator.has_stack:
            if afresh:
                self.estimator.start_stack()
            self.estimator.correct_stack(reading)
        for place in range(kalman.size):
            total += kalman.state[place] + variance_of(kalman, place)[0]
        self.now.started = isfinite(total)

    cdef void advise(self, int place, double last, AdviceState allowed) noexcept nogil:
        cdef AdviceState off = allowed if allowed != FREE else OFF_WORSE if not self.watchdog.allows() else OFF_SIDE
        cdef Prospect ahead
        (<Side>self.sides[place]).advice, (<Side>self.sides[place]).saturated = NAN, False
        if self.now.started and (<Side>self.sides[place]).pipeline.blind <= self.longest_blind:
            ahead = (<Side>self.sides[place]).look_ahead(&self.estimator.kalman, place, self.estimator.offset())
            if allowed == FREE and self.watchdog.allows():
                (<Side>self.sides[place]).advise(ahead, last)
        if isnan((<Side>self.sides[place]).advice):
            (<Side>self.sides[place]).rest(off, &ahead)

    cdef void judge(self, double error, bint substituted) noexcept nogil:
        """The target's error from the working set point counts only while every flow follows. The ceiling and a
        saturation are our own restraints: they must not wind up the trim, and only the outlet that the model calls
        out of reach is excused."""
        cdef int place
        cdef bint held = False
        cdef AdviceState state
        for place in range(self.count):
            state = (<Side>self.sides[place]).state
            if state not in (FREE, RATE_LIMITED, CEILING, SATURATED):
                error = NAN
            if state == SATURATED and error > 0:
                error = fmax(error - self.estimator.weights[place] * (<Side>self.sides[place]).shortfall, 0)
            held |= state in (CEILING, SATURATED)
        self.watchdog.step(error / self.swings / (WITHOUT_AN_INPUT if substituted else 1))
        if isfinite(error) and not held:
            error = between(error, -LARGEST_TRIMMED * self.swings, LARGEST_TRIMMED * self.swings)
            self.now.trim = between(self.now.trim - self.trim_rate * error, -self.swings / 2, self.swings / 2)

    cdef void give(self, int place, double flow) noexcept nogil:
        """Once for each scan, however often an undoing went through it."""
        (<Side>self.sides[place]).supply.observe(
            flow, (<Side>self.sides[place]).terms.demand, (<Side>self.sides[place]).state == FREE
        )
        (<Side>self.sides[place]).supply.now.advice = (<Side>self.sides[place]).advice
