# The steps of one scan, in their order: derive, check, features, the network, correction, interval, advice, diagnosis.

cdef float LARGEST_VALUE = 1e30


cdef class Sequence:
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
    cdef Inference network
    cdef readonly float[::1] known
    cdef float[::1] row  # the readings, with room for the derived tags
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
        self.network = Inference(network)
        self.row, self.known = np.empty(self.width, np.float32), np.zeros(self.measured_place + self.width, np.float32)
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
            memories += [*self.diagnosis.memories, self.undo.memory]
            memories += [each.memory for each in self.diagnosis.scanner_list]
        return memories

    cdef inline Checked check(self, float* row, float* known) noexcept nogil:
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
            if scan.restart:
                self.diagnosis.start_without_target(known)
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
            result.reading = known[self.measured_place + self.target]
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
        if self.target >= 0 and self.checks.is_unseen(self.target, result.reading) and isfinite(result.value):
            # Training never saw the way back from there, as from an overdose, so the reading may well stay.
            result.lower, result.upper = fmin(result.lower, result.reading), fmax(result.upper, result.reading)
        result.grade, result.bits, result.fault_tag, result.fault_kind = scan.grade, scan.bits, scan.tag, scan.kind
        known[self.value_place] = result.value
        self.dosing.step(known, scan, afresh, result)
        if self.absorber is not None:
            self.absorber.learn(known, afresh, result)

    cdef int go_through(self, Checked scan, int64_t ago, Result* result) except -1 nogil:
        """From the measured readings in `known` to the result."""
        cdef float* known = &self.known[0]
        if self.undo is not None:
            self.undo.keep(self.undo.scans[0] - ago)
        self.prepare(&scan, known, &self.network.features[0], ago)
        if not scan.blind:
            self.network.run()
        self.conclude(&scan, known, &self.network.estimates[0], result)
        return 0

    cdef int go_again(self, int64_t scans, Result* result) except -1 nogil:
        """Through at least so many of the last scans, without the readings that are no longer believed."""
        cdef int64_t now = self.undo.scans[0], number
        for number in range(self.undo.go_back(scans), now + 1):
            self.diagnosis.withhold(self.undo.row(number) + MAX_REAGENTS, now - number)
            memcpy(&self.known[self.advice_place], self.undo.row(number), 4 * self.undo.width)
            self.go_through(self.undo.checked(number)[0], now - number, result)
        return 0

    cdef int scan_into(self, Result* result) except -1 nogil:
        """From the readings in `row`. Every scan is made here, whether it is live or replayed."""
        cdef float* known = &self.known[0]
        cdef Checked scan = self.check(&self.row[0], known)
        cdef int64_t again
        self.dosing.recall_advice(known + self.advice_place)
        if self.diagnosis is not None:
            self.diagnosis.take(known + self.measured_place, &scan)
            self.undo.open_entry(&scan, known + self.advice_place)
        self.go_through(scan, 0, result)
        if self.diagnosis is not None:
            again = self.diagnosis.step(&self.row[0], known, &scan, self.interval.resuming())
            again = max(again, fill_gap(self.undo, self.diagnosis, &scan))
            if again > 0:
                self.go_again(again, result)
            self.undo.close_entry()
        self.dosing.give(result)
        if self.absorber is not None:
            self.absorber.advise(known + self.measured_place, result)
        return 0

    cdef foresee(self, const float[:, ::1] readings):
        """Gives the network the features that these scans will have unless a verdict changes. No state changes."""
        foreseen = np.empty((readings.shape[0], self.features.output_count), np.float32)
        cdef float[:, ::1] features = foreseen
        cdef float* known = &self.known[0]
        cdef Checked scan
        cdef Py_ssize_t row
        memories = [self.checks.memory, self.checks.habit_memory, self.checks.coarse_memory, self.features.memory]
        memories += [self.members.program.memory] if self.members else []
        memories += [self.diagnosis.memory] if self.diagnosis else []
        before = [bytes(memory) for memory in memories]
        with nogil:
            for row in range(readings.shape[0]):
                memcpy(&self.row[0], &readings[row, 0], 4 * self.raw_width)
                scan = self.check(&self.row[0], known)
                if self.diagnosis is not None:
                    self.diagnosis.withhold(known + self.measured_place, 0)
                self.prepare(&scan, known, &features[row, 0], 0)
        for memory, content in zip(memories, before):
            memory[:] = content
        self.network.run_ahead(foreseen)
