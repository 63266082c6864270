# An absorber's part of a scan. `learn` runs again when a fault is undone; `advise` runs once.

cdef int DOUBTS = (
    WARMING_UP | INPUT_MISSING | INPUT_INVALID | INPUT_SUBSTITUTED | BIAS_AT_LIMIT | INSTRUMENT_SUSPECT | FEEDBACK_SUSPECT
)
cdef double SOUND_FOR_S = 300  # after a doubt, before a stop

PumpState = namedtuple("PumpState", "tag running available wanted wait_s starts_left run_h")


cdef struct Outlook:
    Sensed sensed
    int32_t running  # -1 while a pump's tag is unread
    double allowed  # the outlet that keeps the limit


cdef struct LastAdvice:
    int32_t grade, bits, available
    int32_t advised  # -1 for none
    double sound_s


@cython.final
cdef class Absorber:
    cdef readonly list taught, memories, lasting
    cdef readonly Motors motors
    cdef readonly Evaluator program
    cdef Tower tower
    cdef PumpChoice choice
    cdef Acidity acidity
    cdef Limit limit
    cdef Outlook* outlook
    cdef LastAdvice* given
    cdef int places[MAX_REAGENTS]  # of the pumps, and then of pH if it is advised
    cdef int available_places[MAX_REAGENTS]  # -1 for a pump that always is
    cdef int count
    cdef bint advises, advises_ph
    cdef double period_s

    def __init__(self, absorber, tags, double period_s, bint advises):
        self.count, self.period_s = len(absorber.pumps), period_s
        self.advises, self.advises_ph = advises, absorber.ph_range is not None
        for place, name in enumerate(absorber.advised):
            self.places[<int>place] = tags.index(name)
        for place, pump in enumerate(absorber.pumps):
            self.available_places[<int>place] = tags.index(pump.available) if pump.available else -1
        self.program, self.tower, self.motors = Evaluator(absorber.sensed), Tower(absorber, period_s), Motors(absorber)
        self.choice = PumpChoice(absorber, self.tower, self.motors, period_s)
        self.acidity = Acidity(absorber.ph_range, self.choice, period_s)
        self.limit = Limit(absorber.limit, round(absorber.limit_s / period_s), absorber.tower.settling_scans)
        outlook, given = bytearray(sizeof(Outlook)), bytearray(sizeof(LastAdvice))
        self.outlook, self.given = <Outlook*>address(outlook), <LastAdvice*>address(given)
        self.outlook.running = self.given.advised = -1
        self.taught = [self.program.memory, self.tower.memory, self.limit.memory, outlook]
        self.memories = [*self.taught, self.motors.memory, self.choice.memory, self.acidity.memory, given]
        self.lasting = [self.tower.memory, self.motors.memory]

    cdef inline void learn(self, const float* known, bint afresh, const Result* result) noexcept nogil:
        cdef int i, running = 0
        self.program.step(known, afresh, <float*>&self.outlook.sensed)
        for i in range(self.count):
            running |= -1 if isnan(known[self.places[i]]) else (known[self.places[i]] != 0) << i
        if afresh:
            self.tower.start_afresh()
        self.take(running, result.grade != BAD and not result.bits & (INPUT_INVALID | INPUT_MISSING), result.value)

    cdef inline void take(self, int running, bint believed, double value) noexcept nogil:
        cdef Outlook* outlook = self.outlook
        outlook.running = running
        self.tower.learn(&outlook.sensed, running, believed)
        outlook.allowed = self.limit.highest(outlook.sensed.reading, value, self.given.advised == running >= 0)

    cdef inline void advise(self, const float* measured, Result* result) noexcept nogil:
        cdef int i, place, available = 0
        cdef float reading
        self.motors.age(self.period_s)
        for i in range(self.count):
            reading, place = measured[self.places[i]], self.available_places[i]
            if not isnan(reading):
                result.flows[i] = reading != 0
                self.motors.watch(i, reading != 0, self.period_s)
            available |= (place < 0 or fabs(measured[place]) > 0) << i
        if self.advises_ph:
            result.flows[self.count] = measured[self.places[self.count]]
        self.choose(available, result)

    cdef void choose(self, int available, Result* result) noexcept nogil:
        cdef LastAdvice* given = self.given
        cdef const Sensed* sensed = &self.outlook.sensed
        cdef Situation now = Situation(sensed, self.outlook.running, 0, sensed.ph, self.outlook.allowed, False)
        cdef double setpoint
        cdef int i
        given.grade, given.bits, given.available = result.grade, result.bits, available
        given.sound_s = given.sound_s + self.period_s if result.grade == GOOD and not result.bits & DOUBTS else 0
        if now.running >= 0:
            self.choice.notice_switches(now.running, given.advised >= 0)
        given.advised = -1
        if not self.advises or result.grade != GOOD or now.running < 0 or self.tower.lessons.last_shown < 0:
            return
        for i in range(self.count):
            now.free |= (self.motors.wait_s(i) < 0) << i & available
        now.fresh = given.sound_s > SOUND_FOR_S and isfinite(sensed.reading) and not result.bits & ANALYSER_HELD
        if now.fresh:
            self.acidity.watch_for_blinding(self.tower.drift())
        if self.advises_ph:
            result.advices[self.count] = setpoint = self.acidity.setpoint(&now)
            if self.acidity.liquor.blinded_s:  # the pumps must be ready for the cure
                now.ph = between(setpoint, now.ph - 2 * PH_STEP, now.ph)
        self.choice.decide(&now)
        given.advised = self.choice.next_step(now.running, given.sound_s > SOUND_FOR_S)
        for i in range(self.count):
            result.advices[i] = given.advised >> i & 1

    def rehearse(self, double reading, double inlet, double conditions, double ph, int running):
        """One period of a plant with no delay and no fault, for the trainer. Gives the advised set."""
        cdef Result result
        cdef int i
        clear(&result, GOOD, 0)
        self.outlook.sensed = Sensed(reading, inlet, conditions, ph, inlet, conditions, ph)
        self.take(running, True, reading)
        self.motors.age(self.period_s)
        for i in range(self.count):
            self.motors.watch(i, running >> i & 1, self.period_s)
        self.choose(-1, &result)
        return running if self.given.advised < 0 else self.given.advised

    @property
    def blinded(self):
        """The tower has lately lost transfer units, as it does when its limestone is blinded."""
        return self.acidity.liquor.blinded_s > 0

    @property
    def pumps(self):
        """`wanted` is where the advice leads, also past a swap's first step. None is what is not known."""
        cdef int i, running = self.outlook.running, wanted = self.choice.course.wanted
        wanted |= 0 if self.given.sound_s > SOUND_FOR_S else running
        return tuple([
            PumpState(
                self.motors.names[i], None if running < 0 else bool(running >> i & 1), bool(self.given.available >> i & 1),
                None if self.given.advised < 0 else bool(wanted >> i & 1), fmax(self.motors.wait_s(i), 0),
                self.motors.starts_left(i), self.motors.each[i].run_s / 3600,
            )
            for i in range(self.count)
        ])

    def settled(self, switched, double more_inlet=0, double more_conditions=0, double ph=NAN):
        """The outlet with the pumps that `switched` maps to True or False, with more inlet and more
        conditions, and at another pH."""
        cdef Output output = Output(grade=self.given.grade, bits=self.given.bits)
        cdef Result* result = &output.result
        cdef Sensed sensed = self.outlook.sensed
        cdef int pumps = self.outlook.running
        for place, name in enumerate(self.motors.names):
            if name in switched:
                pumps = pumps & ~(1 << place) | bool(switched[name]) << place
        sensed.inlet, sensed.conditions = sensed.inlet + more_inlet, sensed.conditions + more_conditions
        cdef Settled settled = self.tower.settle(
            &sensed, pumps, sensed.ph if isnan(ph) else ph, CHANGED_CONDITIONS_DOUBT * more_conditions
        )
        if result.grade == BAD or pumps < 0 or not isfinite(settled.upper):
            result.grade = BAD
            return output
        result.value, result.lower, result.upper = settled.value, settled.lower, settled.upper
        if not self.tower.has_seen(pumps, ph):
            result.grade, result.bits = UNCERTAIN, result.bits | OUTSIDE_ENVELOPE
        elif result.bits & DOUBTS:
            result.grade = UNCERTAIN
        return output
