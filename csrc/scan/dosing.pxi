# A sensor's reagents: the working set point, each side's terms, and whether its advice may be published.

cdef double PROBE_SIZE = 0.04  # of the set point


@cython.final
cdef class Dosing:
    cdef readonly bytearray clock_memory
    cdef readonly list taught, supplies  # the memories that an undoing sets back, and the others
    cdef uint64_t* scans
    cdef Controller controller
    cdef list program_list
    cdef void* programs[MAX_REAGENTS]  # of the sides that get advice
    cdef int reagent_of[MAX_REAGENTS]
    cdef int flow_places[MAX_REAGENTS]
    cdef int count, advised, setpoint_place, setpoint_tag
    cdef int64_t probe_scans
    cdef double lowest_setpoint, highest_setpoint, setpoint, permitted
    cdef bint accepted
    cdef Evaluator supervision
    cdef Limit limit
    cdef Slips slips
    cdef float[::1] supervised  # the set point, the reading to believe, and the tracked states
    cdef object advice

    def __init__(self, manifest, int setpoint_place):
        advice, tags = manifest.advice, [tag.name for tag in manifest.checked_tags]
        reagents = advice.reagents if advice else ()
        controls = [each.control for each in reagents if each.control]
        self.advice, self.count, self.advised = advice, len(reagents), len(controls)
        self.setpoint_place, self.accepted, self.setpoint = setpoint_place, manifest.accepted, NAN
        self.clock_memory, self.taught, self.supplies = bytearray(8), [], []
        self.scans = <uint64_t*>address(self.clock_memory)
        self.program_list = [Evaluator(each.terms) for each in controls]
        cdef int reagent, side = 0
        for reagent, each in enumerate(reagents):
            self.flow_places[reagent] = tags.index(each.input)
            if each.control:
                self.programs[side], self.reagent_of[side] = <void*>self.program_list[side], reagent
                side += 1
        if not controls:
            return
        self.controller, self.supervision = Controller(controls, advice, manifest.period_s), Evaluator(advice.supervision)
        self.supervised, self.probe_scans = np.full(2 + len(advice.tracked), NAN, np.float32), advice.probe_scans
        self.lowest_setpoint, self.highest_setpoint = advice.setpoints or [-INFINITY, INFINITY]
        self.setpoint_tag = tags.index(advice.setpoint) if advice.setpoint in tags else -1
        self.supplies = self.controller.supplies
        self.taught = [*self.controller.taught, self.supervision.memory, *[each.memory for each in self.program_list]]
        self.slips = Slips(self.controller, advice, manifest.period_s)
        self.taught += self.slips.memories
        if advice.limit:
            self.limit = Limit(advice.limit, advice.limit_scans, manifest.horizon_scans)
            self.taught.append(self.limit.memory)

    cdef inline double probe(self, int side) noexcept nogil:
        """A pseudo-random binary sequence, by Knuth's multiplicative hash of the hold's number."""
        if not self.probe_scans:
            return 0
        cdef uint64_t hashed = (self.scans[0] // self.probe_scans * MAX_REAGENTS + side + 1) * 0x9E3779B97F4A7C15ULL
        return PROBE_SIZE if (hashed ^ hashed >> 29) * 0xBF58476D1CE4E5B9ULL >> 63 else -PROBE_SIZE

    cdef inline AdviceState find_setpoint(self, float* known, bint restart, Result* result) noexcept nogil:
        """Gives FREE, or why no side gets advice."""
        cdef AdviceState allowed = OFF_UNTRAINED if not self.accepted else FREE if result.grade == GOOD else OFF_QUALITY
        self.supervision.step(known, restart, &self.supervised[0])
        self.setpoint = self.supervised[0]
        if self.setpoint < self.lowest_setpoint or self.setpoint > self.highest_setpoint:
            self.setpoint = between(self.setpoint, self.lowest_setpoint, self.highest_setpoint)
            if allowed == FREE:
                allowed, result.bits = OFF_SETPOINT, result.bits | INPUT_INVALID
                result.fault_tag, result.fault_kind = self.setpoint_tag, INVALID
        if self.limit is not None:
            self.permitted = self.limit.highest(
                NAN if result.bits & INHIBITED else self.supervised[1], result.value, allowed == FREE
            )
            self.setpoint = fmin(self.setpoint, self.permitted)
        return allowed

    cdef inline void step(self, float* known, const Checked* scan, bint restart, Result* result) noexcept nogil:
        """`known` holds the advice of the scan before, after the set point's place."""
        cdef AdviceState allowed, state
        cdef int side, reagent
        for reagent in range(self.count):
            result.flows[reagent] = known[self.flow_places[reagent]]
        if not self.advised:
            return
        allowed = self.find_setpoint(known, restart, result)
        for side in range(self.advised):
            # Only a move tells a well-controlled outlet from a stuck analyser.
            known[self.setpoint_place] = (self.setpoint + self.controller.now.trim) * (1 + self.probe(self.reagent_of[side]) - PROBE_SIZE * scan.calm)
            (<Evaluator>self.programs[side]).step(known, restart, <float*>(<Side>self.controller.sides[side]).terms)
        self.controller.estimate(self.supervised[1], restart or result.bits & INHIBITED)
        self.setpoint += self.slips.step(result, scan.lost_sides, self.setpoint, self.permitted)
        for side in range(self.advised):
            reagent = self.reagent_of[side]
            state = OFF_SIDE if allowed == FREE and scan.lost_sides >> reagent & 1 else allowed
            self.controller.advise(side, known[self.setpoint_place + 1 + reagent], state)
            state = self.slips.state_of(side)
            result.advices[reagent] = (<Side>self.controller.sides[side]).advice
            result.bits |= REAGENT_SATURATED if (<Side>self.controller.sides[side]).saturated else 0
            result.bits |= ADVICE_LIMITED if FREE < state < OFF_QUALITY and state != NOT_FOLLOWED else 0
        self.controller.judge(self.supervised[1] - self.setpoint, result.bits & INSTRUMENT_SUSPECT and result.bits & INPUT_SUBSTITUTED)

    cdef inline void give(self, const Result* result) noexcept nogil:
        """Once for each scan, however often an undoing went through it."""
        cdef int side
        self.scans[0] += 1
        for side in range(self.advised):
            self.controller.give(side, result.flows[self.reagent_of[side]])

    cdef inline void recall_advice(self, float* advices) noexcept nogil:
        cdef int place
        for place in range(MAX_REAGENTS):
            advices[place] = NAN
        for place in range(self.advised):
            advices[self.reagent_of[place]] = (<Side>self.controller.sides[place]).supply.now.advice

    cdef dict sides(self):
        """By reagent, those that get advice."""
        return {self.advice.reagents[self.reagent_of[side]].input: self.controller.side_list[side] for side in range(self.advised)}

    cdef dict tracked(self):
        if not self.advised:
            return {}
        cdef Estimator estimator = self.controller.estimator
        cdef Side side
        cdef int place
        states = {name: self.supervised[2 + place] for place, name in enumerate(self.advice.tracked)}
        for place in range(self.advised if self.controller.now.started else 0):
            side, reagent = self.controller.side_list[place], self.advice.reagents[self.reagent_of[place]]
            if not side.reactor.linear:
                states[f"strength:{reagent.input}"] = side.yield_of(condition_of(&estimator.kalman, place))
            if estimator.has_stack:
                states[f"bias:{reagent.outlet}"] = side.bias * (1 - estimator.offset() / self.setpoint)
        return {name: state for name, state in (states | self.slips.tracked()).items() if isfinite(state)}
