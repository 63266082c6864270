# A sensor's reagents under one working set point, which gives way to the limit and carries the test moves.

cdef double FIRST_MARGIN = 0.03, LEAST_MARGIN = 0.01, MOST_MARGIN = 0.08  # of the limit
cdef double MARGIN_SAFETY = 1.3, MARGIN_MEMORY_WINDOWS = 150
cdef double DEEPEST = 0.7  # of the limit: the working set point goes no lower
cdef int WINDOWS_AHEAD = 8
cdef double PROBE_SIZE = 0.04  # of the set point


cdef struct Budget:
    double margin
    int64_t scans, advised  # of the sums; in a row with advice


@cython.final
cdef class Limit:
    """Keeps the target's mean within the limit over every window, by lowering the set point in time."""

    cdef readonly bytearray memory
    cdef Budget* budget
    cdef double* sums  # of all readings so far, for the last `length` scans
    cdef double limit
    cdef int64_t length, lead

    def __init__(self, double limit, int64_t length, int64_t lead):
        self.limit, self.length = limit, max(length, 2)
        self.lead = min(lead, self.length // 4)
        self.memory = bytearray(sizeof(Budget) + (self.length + 1) * sizeof(double))
        self.budget = <Budget*>address(self.memory)
        self.sums = <double*>(self.budget + 1)
        self.budget.margin = FIRST_MARGIN

    cdef inline double excess_of_last(self, int64_t scans) noexcept nogil:
        """Their sum, beyond the aim of the scan in which each was read. Before the start it is 0."""
        cdef int64_t now = self.budget.scans
        return self.sums[now % (self.length + 1)] - self.sums[max(now - scans, 0) % (self.length + 1)]

    cdef double highest(self, double reading, double forecast, bint advised) noexcept nogil:
        cdef Budget* budget = self.budget
        cdef double aim = self.limit * (1 - budget.margin), room = 0, coming
        cdef int64_t ahead
        cdef int i
        reading = forecast if isnan(reading) else reading
        self.sums[(budget.scans + 1) % (self.length + 1)] = self.sums[budget.scans % (self.length + 1)] + (
            reading - aim if isfinite(reading) else 0
        )
        budget.scans += 1
        budget.advised = budget.advised + 1 if advised else 0
        # The margin is what upsets have lately taken of it, before the set point could answer.
        budget.margin -= (budget.margin - LEAST_MARGIN) / (MARGIN_MEMORY_WINDOWS * self.length)
        if budget.advised > self.length:
            budget.margin = between(
                MARGIN_SAFETY * self.excess_of_last(self.length) / self.length / self.limit, budget.margin, MOST_MARGIN
            )
        coming = self.lead * (forecast - aim) if isfinite(forecast) else 0
        for i in range(1, WINDOWS_AHEAD + 1):
            ahead = i * (self.length - self.lead) // WINDOWS_AHEAD
            room = fmin(room, -(self.excess_of_last(self.length - self.lead - ahead) + coming) / max(ahead, 1))
        return fmax(aim + room, DEEPEST * self.limit)


@cython.final
cdef class Supervisor:
    cdef readonly bytearray given_memory
    cdef readonly list memories, later_memories  # what a format-1 state has, and the rest
    cdef uint64_t* scans
    cdef Given* given  # for each reagent
    cdef list advisors
    cdef void* sides[MAX_REAGENTS]  # the advisors, or NULL for a reagent that gets no advice
    cdef int flow_places[MAX_REAGENTS]
    cdef int count, setpoint_place
    cdef int64_t probe_scans
    cdef bint accepted
    cdef Evaluator supervision
    cdef Limit limit
    cdef float[::1] supervised  # the set point, the reading to believe, and the tracked states
    cdef tuple names, tracked_names

    def __init__(self, manifest, int setpoint_place):
        advice, tags = manifest.advice, [tag.name for tag in manifest.checked_tags]
        reagents = advice.reagents if advice else ()
        self.count, self.setpoint_place, self.accepted = len(reagents), setpoint_place, manifest.accepted
        self.names, self.tracked_names = tuple([each.input for each in reagents]), ()
        self.advisors = [Advisor(each.control) if each.control else None for each in reagents]
        self.memories, self.later_memories = [], []
        self.given_memory = bytearray(8 + MAX_REAGENTS * sizeof(Given))
        self.scans = <uint64_t*>address(self.given_memory)
        self.given = <Given*>(self.scans + 1)
        cdef int side
        for side in range(MAX_REAGENTS):
            self.given[side] = Given(NAN, NAN, 0, 0, NAN, NAN, 0, 0)
        for side, advisor in enumerate(self.advisors):
            self.flow_places[side] = tags.index(self.names[side])
            if advisor is not None:
                self.sides[side] = <void*>advisor
                self.memories += [advisor.memory, advisor.program.memory]
                self.later_memories.append(advisor.saturation_memory)
        if advice and advice.supervision:
            self.supervision, self.tracked_names = Evaluator(advice.supervision), advice.tracked
            self.supervised, self.probe_scans = np.full(2 + len(advice.tracked), NAN, np.float32), advice.probe_scans
            self.later_memories.append(self.supervision.memory)
            if advice.limit:
                self.limit = Limit(advice.limit, advice.limit_scans, manifest.horizon_scans)
                self.later_memories.append(self.limit.memory)

    cdef inline double probe(self, int side) noexcept nogil:
        """A pseudo-random binary sequence, by Knuth's multiplicative hash of the hold's number."""
        cdef uint64_t hashed = (self.scans[0] // self.probe_scans * MAX_REAGENTS + side + 1) * 0x9E3779B97F4A7C15ULL
        return PROBE_SIZE if (hashed ^ hashed >> 29) * 0xBF58476D1CE4E5B9ULL >> 63 else -PROBE_SIZE

    cdef inline void step(self, float* known, const Checked* scan, bint restart, Result* result) noexcept nogil:
        cdef bint lost, usable = result.grade == GOOD and self.accepted
        cdef double setpoint = NAN
        cdef int side
        if self.supervision is not None:
            self.supervision.step(known, restart, &self.supervised[0])
            setpoint = self.supervised[0]
        if self.limit is not None:
            setpoint = fmin(setpoint, self.limit.highest(
                NAN if result.bits & INHIBITED else self.supervised[1], result.value, usable
            ))
        for side in range(self.count):
            result.flows[side] = known[self.flow_places[side]]
            if self.sides[side]:
                known[self.setpoint_place] = setpoint * (1 + self.probe(side)) if self.probe_scans else setpoint
                lost = scan.lost_sides >> side & 1
                result.advices[side] = (<Advisor>self.sides[side]).step(
                    known, restart, &self.given[side], result, usable and not lost
                )

    cdef inline void give(self, const Result* result) noexcept nogil:
        """Once for each scan, however often an undoing went through it."""
        cdef int side
        self.scans[0] += 1
        for side in range(self.count):
            if self.sides[side]:
                (<Advisor>self.sides[side]).remember(&self.given[side], result.advices[side], result.flows[side])

    cdef dict tracked(self):
        cdef Advisor advisor
        cdef int place
        states = {name: self.supervised[2 + place] for place, name in enumerate(self.tracked_names)}
        for name, advisor in zip(self.names, self.advisors):
            if advisor is not None and advisor.predictor.started:
                states[f"strength:{name}"] = advisor.predictor.strength
        return {name: state for name, state in states.items() if isfinite(state)}
