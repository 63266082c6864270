# One reagent's flow: feed-forward, a Smith predictor and a disturbance observer. docs/equations.md has the
# law, and fluesense.model.advice.Terms says what its terms mean.

cdef double EXCESS = 0.1  # of the set point
cdef double SATURATION_SETTLINGS = 4, RETRY_SETTLINGS = 20  # times the dead time and the lag
cdef double WASTED = 1.06  # of the dose at which the excess began
cdef double KEPT_RATE = 1.0 / 120, KEPT_GAP = 0.45  # of the leash
cdef double OFFSET_RATE = 1.0 / 100, OFFSET_GAIN = 10, OFFSET_PLAY = 0.1, MOST_OFFSET = 0.5
cdef double ANSWER_RATE = 1.0 / 12, FULL_ANSWER = 0.12  # of a move of the advice, in the next scan


cdef struct Terms:
    float reading, setpoint, flow, forward, strength, gain, rate
    float proportional, level_gain, drift_gain, ceiling, needed


cdef struct Predictor:
    double model  # what the flow so far does to the target, without the dead time
    double shown  # the same, as the analyser shows it
    double residual  # the rest of the reading
    double drift  # where that rest will settle
    double strength, rebased  # a new strength changes how the flow acts from now on, not what it has done
    double excess  # the smoothed reading, less the set point
    uint64_t place
    int32_t started, corrected


cdef struct Saturation:
    double dose, first_dose  # the flow over what training needed: now, and when the excess began
    double scans, excess  # since it began; and how large it was halfway, or at the verdict
    bint saturated


cdef struct Given:
    double advice, meant  # of the scan before: as published, and as the meter should then read
    double kept  # 1 while the flow keeps to what is meant, falling to 0 at a gap of the leash
    double shortfall
    double flow, move  # of the scan before; the move is the advice's
    double asked, answered  # recent means: the move squared, and times the flow's next move


@cython.final
cdef class Advisor:
    """Its model runs on the measured flow, never on the advice, so that nothing can wind up."""

    cdef readonly bytearray memory, saturation_memory
    cdef readonly Evaluator program
    cdef Predictor* predictor
    cdef Saturation* saturation
    cdef double* pipeline  # the model's recent past
    cdef int dead
    cdef double offset  # of this scan's advice from the flow that is meant
    cdef bint trims
    cdef double quick_rate, ahead, low, high, max_step, leash

    def __init__(self, control):
        self.program, self.trims = Evaluator(control.terms), control.trims
        self.dead, self.quick_rate, self.ahead = control.dead_scans, control.quick_rate, control.ahead_scans
        (self.low, self.high), self.max_step, self.leash = control.range, control.max_step, control.leash
        self.memory = bytearray(sizeof(Predictor) + (self.dead + 1) * sizeof(double))
        self.saturation_memory = bytearray(sizeof(Saturation))
        self.predictor = <Predictor*>address(self.memory)
        self.pipeline = <double*>(self.predictor + 1)
        self.saturation = <Saturation*>address(self.saturation_memory)

    cdef double step(self, const float* known, bint restart, const Given* last, Result* result, bint usable) noexcept nogil:
        """`known` holds the real readings, and NaN for the others."""
        cdef Terms terms
        cdef double wanted, advice
        self.program.step(known, restart, <float*>&terms)
        if restart or result.bits & INHIBITED or not isfinite(self.predictor.model + self.predictor.drift):
            self.predictor.started = False
        wanted = self.demand(&terms)
        self.watch_for_saturation(&terms, usable)
        if self.saturation.saturated:
            terms.ceiling = fmin(terms.ceiling, self.saturation.first_dose * terms.needed)
            result.bits |= REAGENT_SATURATED
        if not usable or not isfinite(wanted):
            return NAN
        advice = self.limited(wanted, last, &terms)
        if advice != wanted + self.offset:
            result.bits |= ADVICE_LIMITED
        return advice

    cdef inline void remember(self, Given* given, double advice, double flow) noexcept nogil:
        if isfinite(given.meant - flow):
            given.kept += KEPT_RATE * (1 - fmin(fabs(given.meant - flow) / self.leash, 1) - given.kept)
            given.shortfall += OFFSET_RATE * (given.meant - flow - given.shortfall)
        if isfinite(given.move * (flow - given.flow)):
            given.asked += ANSWER_RATE * (given.move * given.move - given.asked)
            given.answered += ANSWER_RATE * (given.move * (flow - given.flow) - given.answered)
        given.move, given.flow = advice - given.advice, flow
        given.advice, given.meant = advice, advice - self.offset

    cdef inline void start(self, double push, const Terms* terms) noexcept nogil:
        """Until the analyser says otherwise, the flow of this moment holds the set point."""
        cdef double rest = terms.setpoint - push
        cdef int place
        self.predictor[0] = Predictor(push, push, rest, rest, terms.strength, 0, 0, 0, True, False)
        self.saturation[0] = Saturation(terms.flow / terms.needed, 0, 0, 0, False)
        for place in range(self.dead + 1):
            self.pipeline[place] = push

    cdef inline double demand(self, const Terms* terms) noexcept nogil:
        cdef Predictor* state = self.predictor
        cdef double gain = <double>terms.strength * terms.gain, error
        if not state.started:
            self.start(gain * terms.flow - terms.forward, terms)
        state.rebased += (terms.strength - state.strength) * terms.gain * terms.flow
        state.strength = terms.strength
        cdef double forward = terms.forward + state.rebased
        cdef double push = gain * terms.flow - forward
        state.model += terms.rate * (push - state.model)
        self.pipeline[state.place % (self.dead + 1)] = state.model
        state.place = (state.place + 1) % (self.dead + 1)
        state.shown += self.quick_rate * (self.pipeline[state.place] - state.shown)
        state.residual += terms.rate * (state.drift - state.residual)
        if not isnan(terms.reading):
            error = terms.reading - state.shown - state.residual
            state.residual += error * (terms.level_gain if state.corrected else 1)
            state.drift += error * (terms.drift_gain if state.corrected else 1)
            state.corrected = True
        cdef double unsettled = (state.residual - state.drift) * (1.0 - terms.rate) ** self.ahead
        error = terms.setpoint - (state.model + state.drift + unsettled)
        return (forward + terms.setpoint - state.drift + terms.proportional * error) / gain

    cdef inline void watch_for_saturation(self, const Terms* terms, bint usable) noexcept nogil:
        """A weaker reagent gives way to more of it. An excess that outlasts more of it is the catalyst's."""
        cdef Saturation* state = self.saturation
        cdef double settling = self.ahead + 1 / terms.rate, excess = (terms.reading - terms.setpoint) / terms.setpoint
        cdef double most = terms.ceiling / terms.needed / WASTED  # a dose with no room to rise, whoever sets it
        if isnan(excess + terms.flow / terms.needed):
            return
        self.predictor.excess += 2 / (settling + 2) * (excess - self.predictor.excess)
        state.dose += 2 / (settling + 2) * (terms.flow / terms.needed - state.dose)
        if (
            not (usable or state.dose > most) or not self.predictor.excess > EXCESS * (0.3 if state.scans else 1.0)
            or state.scans > RETRY_SETTLINGS * settling
            or (state.saturated and self.predictor.excess > state.excess + 2 * EXCESS)  # the reagent was working
        ):
            state.first_dose, state.scans, state.saturated = fmax(state.dose, 1), 0, False
            return
        state.scans += 1
        if state.scans < SATURATION_SETTLINGS * settling / 2:
            state.excess = self.predictor.excess
        elif not state.saturated and terms.gain < 0 and state.scans > SATURATION_SETTLINGS * settling:
            if self.predictor.excess > fmax(EXCESS, 0.7 * state.excess) and state.dose > fmin(WASTED * state.first_dose, most):
                state.saturated, state.excess = True, self.predictor.excess

    cdef inline double limited(self, double wanted, const Given* given, const Terms* terms) noexcept nogil:
        """Each limit gives way to the next. Where a PLC that has been following comes to deliver more or less
        than the meter's word, the leash alone would drag the advice ever further; an offset makes up for it."""
        cdef double last = terms.flow if isnan(given.advice) else given.advice, play = OFFSET_PLAY * self.leash
        self.offset = 0
        if self.trims and given.kept > 1 - KEPT_GAP and given.answered > 0:  # a stuck meter does not answer
            self.offset = OFFSET_GAIN * (given.shortfall - between(given.shortfall, -play, play))
            self.offset = between(self.offset, -MOST_OFFSET * fabs(terms.flow), MOST_OFFSET * fabs(terms.flow))
            self.offset *= fmin(given.answered / (FULL_ANSWER * given.asked), 1)
        wanted = between(wanted, terms.flow - self.leash, terms.flow + self.leash)
        wanted = fmin(wanted, terms.ceiling) + self.offset
        wanted = between(wanted, last - self.max_step, last + self.max_step)
        return between(wanted, self.low, self.high)
