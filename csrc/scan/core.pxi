# One scan: derive, check, features, the network, correction, interval, advice, and validation.

cdef float LARGEST_VALUE = 1e30


cdef class Core:
    """`known` is what the programs read: the trusted readings, the network's outputs, the value, the working
    set point, the advice of the scan before, and the readings as measured."""

    cdef readonly tuple tags, checked_tags, reagents
    cdef Checks checks
    cdef Members members
    cdef readonly Evaluator derivation, features, correction
    cdef Interval interval
    cdef Dosing dosing
    cdef Diagnosis diagnosis
    cdef readonly Absorber absorber
    cdef UndoLog undo
    cdef object run_network, run_network_on
    cdef readonly float[::1] readings  # of the last single scan
    cdef readonly float[::1] known
    cdef public Output last_output
    cdef float[::1] row, network_input, network_output
    cdef const double[::1] shared
    cdef Py_ssize_t[::1] places
    cdef int raw_width, width, target, value_place, advice_place, measured_place

    def __init__(self, manifest, network):
        tags = manifest.checked_tags
        self.tags = tuple([tag.name for tag in manifest.tags])
        self.checked_tags = tuple([tag.name for tag in tags])
        self.raw_width, self.width = len(self.tags), len(tags)
        self.target = self.checked_tags.index(manifest.target) if manifest.feedback else -1
        self.checks = Checks(
            tags, manifest.warm_up_scans, manifest.max_gap_scans, manifest.settling_scans,
            manifest.standstill_scans, manifest.calm_scans,
        )
        self.checks.raw_width, self.checks.limits_doubt = self.raw_width, manifest.feedback
        outlets = [each.outlet for each in manifest.advice.reagents if each.outlet] if manifest.advice else []
        for name in set(self.checked_tags).intersection(outlets + [manifest.target] * manifest.feedback):
            self.checks.limits[<int>self.checked_tags.index(name)].suspicion |= FEEDBACK_SUSPECT
        self.derivation = Evaluator(manifest.derivation) if manifest.derivation else None
        self.members = Members(manifest) if manifest.repairs else None
        self.features, self.correction = Evaluator(manifest.features), Evaluator(manifest.correction)
        self.reagents = tuple([each.input for each in manifest.advice.reagents]) if manifest.advice else ()
        if manifest.absorber:
            self.reagents = tuple(manifest.absorber.advised)
            self.absorber = Absorber(manifest.absorber, self.checked_tags, manifest.period_s, manifest.accepted)
        self.value_place = self.correction.width
        self.interval, self.dosing = Interval(manifest), Dosing(manifest, self.value_place + 1)
        self.advice_place = self.value_place + 2
        self.measured_place = self.advice_place + MAX_REAGENTS
        self.run_network, self.run_network_on = network.run, network.run_on
        self.network_input, self.network_output = network.input[0], network.output[0]
        self.row, self.known = np.empty(self.width, np.float32), np.zeros(self.measured_place + self.width, np.float32)
        self.readings = self.row[:self.raw_width]
        self.shared, self.last_output = None, Output(bits=WARMING_UP)
        if manifest.validation:
            self.diagnosis = Diagnosis(manifest, self.checked_tags, self.target, self.checks)
            taught = [self.features.memory, self.correction.memory]
            taught += [self.interval.memory, self.interval.confirmation_memory, *self.dosing.taught]
            self.undo = UndoLog(taught + (self.absorber.taught if self.absorber else []), MAX_REAGENTS + self.width)

    @property
    def memories(self):
        """Every byte that changes from scan to scan."""
        memories = [self.checks.memory, self.checks.habit_memory, self.features.memory, self.correction.memory]
        memories += [self.interval.memory, self.interval.confirmation_memory, self.checks.coarse_memory]
        memories += [self.members.program.memory] if self.members else []
        memories += [self.dosing.clock_memory, *self.dosing.taught, *self.dosing.supplies]
        memories += self.absorber.memories if self.absorber else []
        if self.diagnosis:
            memories += [*self.lasting, self.undo.memory]
            memories += [each.memory for each in self.diagnosis.scanner_list]
        return memories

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
        """By analyser that is held, unread or suspect, and that no other backs: for how long it is still bridged."""
        cdef int i
        ages = {i: self.checks.watches[i].unreal for i in range(self.width) if self.checks.watches[i].unreal}
        for i in range(self.diagnosis.count if self.diagnosis else 0):
            if self.diagnosis.instruments[i].state == SUSPECT and self.diagnosis.bank.standards[i].outlet:
                ages[self.diagnosis.bank.standards[i].place] = self.diagnosis.instruments[i].onset
        return {
            self.checked_tags[i]: max(self.checks.limits[i].max_hold - age, 0)
            for i, age in ages.items() if self.checks.limits[i].max_hold and not self.checks.limits[i].backed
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

    cdef inline Checked check(self, float* row, float* known) noexcept nogil:
        """`row` has room for the derived tags."""
        cdef int place
        if self.derivation is not None and self.members is None:
            self.derivation.step(row, False, row + self.raw_width)
            for place in range(self.raw_width, self.width):
                row[place] = row[place] if isfinite(row[place]) else NAN
        if self.diagnosis is not None:
            self.diagnosis.mark()
        if self.members is not None:
            return self.members.check(self.checks, row, known + self.measured_place)
        return self.checks.step(row, known + self.measured_place)

    cdef inline bint starts_afresh(self, const Checked* scan, const float* known) noexcept nogil:
        """What a start-up leaves in the filters is wrong for the running plant, and would show in the next hold."""
        return scan.restart or self.interval.starting_up() and not isnan(known[self.target])

    cdef inline void prepare(self, Checked* scan, float* known, float* features, int64_t ago) noexcept nogil:
        cdef int i
        memcpy(known, known + self.measured_place, 4 * self.width)
        if self.diagnosis is not None:
            self.diagnosis.grade(scan, ago)
        if scan.far_tag >= 0 and not isnan(known[scan.far_tag]):
            blame(scan, UNCERTAIN, 0, scan.far_tag, OUTSIDE)
        self.features.step(known, self.starts_afresh(scan, known), features)
        for i in range(self.features.output_count):
            # Trees would turn NaN into a plausible number.
            if not fabs(features[i]) < LARGEST_VALUE:
                if not scan.blind:
                    scan.bits |= WARMING_UP if isnan(features[i]) else INPUT_INVALID
                features[i] = 0
                scan.grade, scan.blind = BAD, True

    cdef inline void conclude(self, Checked* scan, float* known, const float* estimates, Result* result) noexcept nogil:
        cdef float[4] corrected
        cdef bint afresh
        cdef int i
        for i in range(self.value_place - self.width):
            known[self.width + i] = NAN if scan.blind else estimates[i]
        clear(result, BAD, 0)
        if self.target >= 0:
            result.reading = known[self.target]
            if scan.bits & INHIBITED:
                known[self.target] = NAN
        afresh = self.starts_afresh(scan, known)
        self.correction.step(known, afresh, corrected)
        if scan.grade != BAD and not (fabs(corrected[0]) < LARGEST_VALUE and 0 <= corrected[1] < LARGEST_VALUE):
            blame(scan, BAD, WARMING_UP if isnan(corrected[0] + corrected[1]) else OUTSIDE_ENVELOPE, -1, NO_FAULT)
        if scan.grade != BAD:
            result.value = corrected[0]
            if fabs(corrected[2]) >= 1:
                blame(scan, UNCERTAIN, BIAS_AT_LIMIT, self.target, BIAS)
            if corrected[3] >= 1:
                blame(scan, GOOD, OUTSIDE_ENVELOPE, self.target, OUTSIDE)
        self.interval.step(result, corrected[1], scan)
        result.grade, result.bits, result.fault_tag, result.fault_kind = scan.grade, scan.bits, scan.tag, scan.kind
        known[self.value_place] = result.value
        self.dosing.step(known, scan, afresh, result)
        if self.absorber is not None:
            self.absorber.learn(known, afresh, result)

    cdef inline void begin_entry(self, const Checked* scan, float* known) noexcept nogil:
        self.dosing.recall_advice(known + self.advice_place)
        if self.undo is not None:
            self.undo.checked(self.undo.scans[0])[0] = scan[0]
            memcpy(self.undo.row(self.undo.scans[0]), known + self.advice_place, 4 * self.undo.width)

    cdef int go_through(self, Checked scan, int64_t number, int64_t ago, Result* result) except -1:
        """From the measured readings in `known` to the result."""
        cdef float* known = &self.known[0]
        if self.undo is not None:
            self.undo.keep(number, 0, self.undo.taught_count)
        self.prepare(&scan, known, &self.network_input[0], ago)
        if not scan.blind:
            self.run_network()
        self.conclude(&scan, known, &self.network_output[0], result)
        return 0

    cdef inline int gap_before(self, const Checked* scan) noexcept nogil:
        """The scans of a bridged gap that has just ended. Holding the last readings will do for a single one."""
        cdef int64_t now = self.undo.scans[0]
        cdef int gap = 0
        if not self.diagnosis.fills_gaps or scan.blind or scan.cold or scan.unsteady:
            return 0
        while gap < min(now, <int>CHECKPOINT_SCANS) and self.undo.checked(now - gap - 1).blind:
            gap += 1
        return gap if 1 < gap < min(now, <int>CHECKPOINT_SCANS) else 0

    cdef inline int fill_gap(self, const Checked* scan) noexcept nogil:
        """Draws straight lines across it, so that the filters see no step. Gives how many scans to do again."""
        cdef int64_t now = self.undo.scans[0]
        cdef int gap = self.gap_before(scan), ago, place
        cdef float first, last
        cdef float* reading
        for place in range(self.width if gap else 0):
            first, last = self.undo.row(now - gap - 1)[MAX_REAGENTS + place], self.undo.row(now)[MAX_REAGENTS + place]
            for ago in range(1, 1 if self.diagnosis.doubts(place) else gap + 1):
                reading = &self.undo.row(now - ago)[MAX_REAGENTS + place]
                reading[0] = last + (first - last) * ago / (gap + 1) if isnan(reading[0]) else reading[0]
        for ago in range(1, gap + 1):
            self.undo.checked(now - ago).blind = False
        return gap

    cdef int scan_into(self, Result* result) except -1:
        cdef UndoLog undo = self.undo
        cdef float* known = &self.known[0]
        cdef Checked scan = self.check(&self.row[0], known)
        cdef int64_t now = 0 if undo is None else undo.scans[0], again, number
        if undo is not None:
            self.diagnosis.take(known + self.measured_place, &scan)
        self.begin_entry(&scan, known)
        self.go_through(scan, now, 0, result)
        if undo is not None:
            again = self.diagnosis.step(&self.row[0], known, &scan, self.interval.resuming())
            again = max(again, self.fill_gap(&scan))
            for number in range(undo.go_back(again) if again > 0 else now + 1, now + 1):
                self.diagnosis.withhold(undo.row(number) + MAX_REAGENTS, now - number)
                memcpy(known + self.advice_place, undo.row(number), 4 * undo.width)
                self.go_through(undo.checked(number)[0], number, now - number, result)
            undo.scans[0] += 1
        self.dosing.give(result)
        if self.absorber is not None:
            self.absorber.advise(known + self.measured_place, result)
        return 0

    cdef Output finish(self):
        cdef Output output = Output.__new__(Output)
        output.tags, output.reagents = self.checked_tags, self.reagents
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
        """The same steps as `scan_into`. A verdict changes the features, so its rows are done again singly."""
        cdef Py_ssize_t count = readings.shape[0], first = 0, row
        cdef int reagents = max(len(self.reagents), 1)
        if readings.shape[1] != self.raw_width or out.shape[0] != count * result_type(reagents).itemsize:
            raise ValueError(f"expected rows of {self.raw_width} readings")
        before = [bytes(memory) for memory in self.memories] if self.diagnosis or self.target >= 0 else []
        if count > 1 and self.replay_at_once(readings[:count - 1], out, reagents):
            first, before = count - 1, []  # the last row is scanned singly, for `what_if` to start from
        for memory, content in zip(self.memories, before):
            memory[:] = content
        for row in range(first, count):
            memcpy(&self.row[0], &readings[row, 0], 4 * self.raw_width)
            self.finish()
            put_row(&out[0], row, &self.last_output.result, reagents)

    cdef bint replay_at_once(self, const float[:, ::1] readings, uint8_t[::1] out, int reagents) except -1:
        """With one call of the network for all rows. False if a later step would have changed the features."""
        cdef Py_ssize_t count = readings.shape[0], row
        network_input = np.empty((count, self.features.output_count), np.float32)
        cdef float[:, ::1] features = network_input
        cdef float[:, ::1] known = np.empty((count, self.known.shape[0]), np.float32)
        cdef float[:, ::1] rows = np.empty((count, self.width), np.float32)
        cdef bytearray verdicts = bytearray(2 * count * sizeof(Checked))
        cdef Checked* checked = <Checked*>address(verdicts)
        cdef Checked* masked = checked + count
        cdef UndoLog undo = self.undo
        cdef Result result
        if undo is not None and not self.diagnosis.is_quiet():
            return False
        with nogil:
            for row in range(count):
                memcpy(&rows[row, 0], &readings[row, 0], 4 * self.raw_width)
                checked[row] = masked[row] = self.check(&rows[row, 0], &known[row, 0])
                if undo is not None:
                    undo.keep(undo.scans[0] + row, 0, 1)
                self.prepare(&masked[row], &known[row, 0], &features[row, 0], 0)
        cdef const float[:, ::1] estimates = self.run_network_on(network_input)
        with nogil:
            for row in range(count):
                if self.interval.starting_up():
                    return False
                if undo is not None and self.diagnosis.take(&known[row, self.measured_place], &checked[row]):
                    return False
                self.begin_entry(&checked[row], &known[row, 0])
                if undo is not None:
                    undo.keep(undo.scans[0], 1, undo.taught_count)
                self.conclude(&masked[row], &known[row, 0], &estimates[row, 0], &result)
                if undo is not None:
                    self.diagnosis.step(&rows[row, 0], &known[row, 0], &checked[row], self.interval.resuming())
                    if not self.diagnosis.is_quiet() or self.gap_before(&checked[row]):
                        return False
                    undo.scans[0] += 1
                self.dosing.give(&result)
                if self.absorber is not None:
                    self.absorber.advise(&known[row, self.measured_place], &result)
                put_row(&out[0], row, &result, reagents)
        return True
