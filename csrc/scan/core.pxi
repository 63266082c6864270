# A sensor as Python sees it: the ways to give it readings, and what it tells of its state.

cdef class Core(Sequence):
    cdef readonly float[::1] readings  # of the last scan
    cdef public Output last_output
    cdef const double[::1] shared
    cdef Py_ssize_t[::1] places

    def __init__(self, manifest, network):
        super().__init__(manifest, network)
        self.readings = self.row[:self.raw_width]
        self.shared, self.last_output = None, Output(bits=WARMING_UP)

    @property
    def inherited(self):
        """The memories that fluesense.model.old_states fills. Their layouts are those of released states."""
        programs = [*self.dosing.program_list, self.dosing.supervision] if self.dosing.advised else []
        return {
            "first": [self.checks.memory, self.features.memory, self.correction.memory, self.interval.memory],
            "second": [self.checks.habit_memory, self.interval.confirmation_memory],
            "programs": [each.memory for each in programs],
            "limit": [self.dosing.limit.memory] if self.dosing.limit else [],
        }

    @property
    def lasting(self):
        """The memories of which instruments are suspect, and of what they should read."""
        return self.diagnosis.memories if self.diagnosis else []

    @property
    def catalysts(self):
        """The memories of what the slip has shown of each catalyst."""
        return [each.memory for each in self.dosing.slips.filter_list if each] if self.dosing.advised else []

    @property
    def drift(self):
        """The recent error over the error at training; NaN without feedback, and until there is one."""
        return self.interval.record.drift if self.interval.confirmation.compared else NAN

    @property
    def warm_up_left(self):
        """Scans until it can be good."""
        cdef Counters* counters = self.checks.counters
        cdef int64_t warm = 0 if counters.blind > self.checks.max_gap else counters.warm
        return max(self.checks.warm_up - warm, self.checks.settling - warm, counters.tainted, 0)

    @property
    def tracked(self):
        """The slow states, by kind and tag."""
        return self.dosing.tracked()

    @property
    def advice_states(self):
        """By reagent: what bounds its advice, or why there is none."""
        states = {name: self.dosing.slips.state_of(side) for side, name in enumerate(self.dosing.sides())}
        return {name: ADVICE_STATES[states.get(name, OFF_UNTRAINED)] for name in self.reagents}

    @property
    def slips(self):
        """By reagent, while it is known: its side's slip, and the ends of the 90% interval."""
        return self.dosing.slips.estimates() if self.dosing.advised else {}

    @property
    def following(self):
        """By reagent: whether its flow has lately moved as advised."""
        sides = self.dosing.sides()
        return {name: name in sides and (<Side>sides[name]).supply.follows() for name in self.reagents}

    @property
    def working_setpoint(self):
        """The set point, after it has given way to the limit."""
        return self.dosing.setpoint

    @property
    def retry_scans(self):
        """Until advice that did worse than the plant's own control is tried again."""
        if not self.dosing.advised:
            return 0
        return round(self.dosing.controller.watchdog.now.waiting_s / self.dosing.controller.watchdog.period_s)

    @property
    def suspects(self):
        """The instruments that are not believed."""
        faults = self.diagnosis.faults(self.checked_tags, SUSPECT) if self.diagnosis else []
        return tuple(faults + (self.dosing.slips.faults() if self.dosing.advised else []))

    @property
    def doubts(self):
        """The analysers whose fall is unexplained, and is not followed."""
        return tuple(self.diagnosis.faults(self.checked_tags, DOUBTED)) if self.diagnosis else ()

    @property
    def bridge_scans(self):
        """By analyser that is held, unread or suspect, and that cannot be done without: for how long it is still bridged."""
        cdef int i
        ages = {i: self.checks.watches[i].unreal for i in range(self.width) if self.checks.watches[i].unreal}
        for i in range(self.diagnosis.count if self.diagnosis else 0):
            if self.diagnosis.instruments[i].state == SUSPECT and self.diagnosis.bank.standards[i].outlet:
                ages[self.diagnosis.bank.standards[i].place] = self.diagnosis.instruments[i].onset
        return {
            self.checked_tags[i]: max(self.checks.limits[i].max_hold - age, 0)
            for i, age in ages.items()
            if self.checks.limits[i].max_hold and not (self.checks.limits[i].backed or self.checks.limits[i].optional)
        }

    def suspect(self, fault):
        """Takes over an old suspicion or doubt from another sensor. False if this one does not watch that tag."""
        cdef int i
        for i in range(self.diagnosis.count if self.diagnosis else 0):
            if self.checked_tags[self.diagnosis.bank.standards[i].place] == fault[0]:
                if self.diagnosis.instruments[i].state != SUSPECT:
                    self.diagnosis.inherit(i, FAULT_KINDS.index(fault[1]))
                return True
        return False

    def acknowledge(self):
        """Trusts every suspect or doubted instrument again."""
        cdef int i
        if self.dosing.advised:
            self.dosing.slips.trust()
        for i in range(self.diagnosis.count if self.diagnosis else 0):
            if self.diagnosis.instruments[i].state != TRUSTED:
                self.diagnosis.trust(i)
                self.diagnosis.instruments[i].probation = 0

    cdef inline Output new_output(self):
        cdef Output output = Output.__new__(Output)
        output.tags, output.reagents = self.checked_tags, self.reagents
        return output

    cdef Output finish(self):
        cdef Output output = self.new_output()
        self.scan_into(&output.result)
        self.last_output = output
        return output

    def step(self, readings):
        """One period, from a mapping of tag names. NaN, None or an absent tag is a failed reading."""
        cdef int place
        cdef bint plain = type(readings) is dict
        for place in range(self.raw_width):
            reading = (<dict>readings).get(self.tags[place]) if plain else readings.get(self.tags[place])
            try:
                self.row[place] = NAN if reading is None else <double>reading
            except TypeError:
                raise TypeError(f"{self.tags[place]} = {reading!r} is not a number; pass NaN for a failed reading") from None
        return self.finish()

    def bind(self, const double[::1] shared, places):
        """Makes `scan()` take tag i from `shared[places[i]]`."""
        if len(places) != self.raw_width or not all([0 <= place < shared.shape[0] for place in places]):
            raise ValueError("each tag needs a place in the shared readings")
        self.shared, self.places = shared, np.array(places, np.intp)

    def scan(self, readings=None):
        """One period, from the bound array or from readings in the order of `tags`."""
        cdef int place
        if readings is None:
            if self.shared is None:
                raise ValueError("pass readings, or call bind first")
            for place in range(self.raw_width):
                self.row[place] = self.shared[self.places[place]]
        else:
            if len(readings) != self.raw_width:
                raise ValueError(f"expected {self.raw_width} readings, got {len(readings)}")
            for place in range(self.raw_width):
                self.row[place] = readings[place]
        return self.finish()

    def skip(self, scans):
        """Missed scans count as missing samples. Past the longest bridged gap, more change nothing."""
        self.readings[:] = NAN
        for _ in range(min(scans, self.checks.max_gap + 2)):
            self.finish()
        if self.absorber is not None:
            self.absorber.motors.pause((scans - self.checks.max_gap - 2) * self.absorber.period_s)

    def _replay_into(self, const float[:, ::1] readings, uint8_t[::1] out):
        cdef Py_ssize_t count = readings.shape[0], row
        cdef int reagents = max(len(self.reagents), 1)
        cdef Output output = self.new_output()
        if readings.shape[1] != self.raw_width or out.shape[0] != count * result_type(reagents).itemsize:
            raise ValueError(f"expected rows of {self.raw_width} readings")
        self.foresee(readings)
        try:
            with nogil:
                for row in range(count):
                    memcpy(&self.row[0], &readings[row, 0], 4 * self.raw_width)
                    self.network.row = row
                    self.scan_into(&output.result)
                    put_row(&out[0], row, &output.result, reagents)
        finally:
            self.network.end_replay()
        self.last_output = output
