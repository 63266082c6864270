# From the evidence to each instrument's fault state, and what a scan does without those that are not believed.

cdef double JUDGING_TICKS = 6  # unless a residual is far out
cdef double SWITCH_TICKS = 60  # for which a switch of equipment explains a change
cdef double RUN_DOWN_TICKS = 360  # a verdict so shortly before a shutdown was of that


cdef struct Session:
    double unjudged, switched  # ticks since
    int64_t switch_place
    bint guessing  # the filters were started without the target's analyser


@cython.final
cdef class Diagnosis:
    """It sees each scan once, as it was measured, however often an undoing goes through it."""

    cdef readonly bytearray memory
    cdef Bank bank
    cdef Evaluator program
    cdef Checks checks
    cdef list scanner_list
    cdef void* scanners[MAX_INSTRUMENTS]
    cdef float[::1] row, said  # the program's input, which begins with the readings; and its output
    cdef Py_ssize_t[::1] switches
    cdef Session* session
    cdef Instrument* instruments
    cdef double* references  # for each instrument, the residuals before its onset
    cdef double* positions  # of the switches
    cdef int count, target, switch_count
    cdef int64_t lead
    cdef bint fills_gaps, holds_falls

    def __init__(self, manifest, names, int target, Checks checks):
        validation, period_s = manifest.validation, manifest.period_s or 1
        self.bank, self.program = Bank(validation, names, period_s), Evaluator(validation.program)
        self.count, self.target, self.checks, self.lead = self.bank.count, target, checks, manifest.horizon_scans + 2
        self.fills_gaps, self.holds_falls = validation.fills_gaps, validation.holds_falls
        self.row, self.said = np.zeros(manifest.known_width, np.float32), np.zeros(self.program.output_count, np.float32)
        self.switches, self.switch_count = np.array([*map(names.index, validation.switches), 0], np.intp), len(validation.switches)
        self.memory = bytearray(sizeof(Session) + self.count * sizeof(Instrument) + 8 * (self.count**2 + self.switch_count))
        self.session = <Session*>address(self.memory)
        self.instruments = <Instrument*>(self.session + 1)
        self.references = <double*>(self.instruments + self.count)
        self.positions, self.session.switched = self.references + self.count * self.count, SWITCH_TICKS
        self.scanner_list = []
        cdef int i
        for i in range(self.switch_count):
            self.positions[i] = NAN
        for i, each in enumerate(validation.witnesses):
            if each.may_scan:
                self.scanner_list.append(Scanner(period_s, ALARM_DEVIATIONS * sqrt(self.bank.covariances[0, i, i]) / 2))
                self.scanners[i] = <void*>self.scanner_list[len(self.scanner_list) - 1]

    @property
    def memories(self):
        return [self.memory, self.bank.memory, self.program.memory]

    cdef inline bint withholds(self, int i) noexcept nogil:
        """A reading that has fallen for no known reason must not teach the filters to cut the dose."""
        cdef const Instrument* it = &self.instruments[i]
        return it.state == SUSPECT or it.state == DOUBTED and it.error < 0 and self.holds_falls

    cdef inline void take(self, float* measured, Checked* scan) noexcept nogil:
        """Before each scan: keeps the readings, and takes out those not to be learnt. The reading of an analyser
        that scans becomes the mean of its probes."""
        cdef bint scanned, usable
        cdef int i, place
        for i in range(self.count):
            scan.calm |= self.bank.standards[i].outlet and self.instruments[i].state == TRUSTED and self.bank.seems_still(i)
            if self.scanners[i]:
                place, scanned = self.bank.standards[i].place, (<Scanner>self.scanners[i]).round.length
                # With no witness, the plant's own oscillation would pass for a round.
                usable = scan.grade != BAD and (self.bank.residuals[i].witnessed or not self.bank.standards[i].outlet)
                measured[place] = (<Scanner>self.scanners[i]).whole(measured[place], usable)
                if (<Scanner>self.scanners[i]).round.length and not scanned:
                    self.forgive_rounds((<Scanner>self.scanners[i]).reach())
        memcpy(&self.row[0], measured, 4 * self.checks.width)
        self.withhold(measured, 0)

    cdef inline void withhold(self, float* measured, int64_t ago) noexcept nogil:
        cdef int i
        for i in range(self.count):
            if self.withholds(i) and ago <= self.instruments[i].onset:
                measured[self.bank.standards[i].place] = NAN

    cdef inline void start_without_target(self, float* known) noexcept nogil:
        """Filters cannot start from no reading, and only a running estimate can clear the analyser. So they start
        from its usual one, and nothing is good until it is trusted again."""
        cdef int i
        for i in range(self.count):
            if self.bank.standards[i].place == self.target and self.withholds(i):
                known[self.target], self.session.guessing = self.bank.standards[i].median, True

    cdef void forgive_rounds(self, double reach) noexcept nogil:
        """What was taken for a fault before the round was known may have been the next probe."""
        cdef int i
        for i in range(self.count):
            if self.instruments[i].state != TRUSTED and self.bank.standards[i].analyser and fabs(self.instruments[i].error) < 2 * reach:
                self.trust(i)

    cdef int64_t step(self, const float* raw, const float* known, const Checked* scan, bint resuming) noexcept nogil:
        """After each scan. Gives how many scans to do again, or -1 if no verdict changed."""
        cdef bint paused = scan.unsteady or scan.cold or resuming, urgent = False
        cdef int i
        self.track(raw, known, scan.cold or scan.bits & INHIBITED, paused)
        for i in range(self.count):
            if scan.bits & INHIBITED and self.instruments[i].state != TRUSTED and self.instruments[i].onset * self.bank.ticks < RUN_DOWN_TICKS:
                self.trust(i)
            urgent |= self.instruments[i].state == TRUSTED and (fabs(self.bank.quick_deviations(i)) > ALARM_DEVIATIONS or self.stands_too_long(i))
            urgent |= fabs(self.bank.motions[i].steps[1]) > self.largest_step(i)
        self.session.unjudged += self.bank.ticks
        if scan.unsteady or scan.cold or scan.blind or not (urgent or self.session.unjudged >= JUDGING_TICKS):
            self.session.unjudged = fmin(self.session.unjudged, JUDGING_TICKS)
            return -1
        return self.judge()

    cdef inline void track(self, const float* raw, const float* known, bint no_estimate, bint paused) noexcept nogil:
        """The witnesses' program reads a row like `known`, but with the readings as measured at both of its ends."""
        cdef int width = self.checks.width, rest = self.row.shape[0] - 2 * width, i, place
        cdef float* row = &self.row[0]
        cdef Instrument* it
        cdef bint withheld[MAX_INSTRUMENTS]
        for i in range(self.count):
            withheld[i] = self.withholds(i)
        memcpy(row + width, known + width, 4 * rest)
        memcpy(row + width + rest, row, 4 * width)
        if no_estimate:  # a witness that goes on from the last reading must then keep that of before
            for i in range(rest - MAX_REAGENTS):  # all that was computed, but the advice
                row[width + i] = NAN
            if self.target >= 0:
                row[self.target] = NAN
        self.program.step(row, False, &self.said[0])
        for i in range(self.count):
            it, place = &self.instruments[i], self.bank.standards[i].place
            self.bank.track(i, raw[place], row[place], <Expected*>&self.said[0] + i)
            it.onset += it.state != TRUSTED
            it.stepped_back += self.bank.ticks * (it.stepped_back > 0)
            it.probation *= 1 - (it.state != SUSPECT) * self.bank.ticks / FORGIVING_TICKS
            it.resting = 2 if paused else it.resting - (it.resting > 0)
            if it.resting and it.state == TRUSTED:
                self.bank.start_afresh(i)
                self.bank.motions[i].still = 0 if paused else self.bank.motions[i].still
            if not self.bank.is_spoilt(i, withheld):
                self.bank.learn_misfit(i)
            if self.scanners[i]:
                (<Scanner>self.scanners[i]).follow(self.bank.residuals[i].move)
        self.session.switched += self.bank.ticks
        for i in range(self.switch_count):
            if fabs(row[self.switches[i]] - self.positions[i]) > 0:
                self.session.switched, self.session.switch_place = 0, self.switches[i]
            self.positions[i] = self.positions[i] if isnan(row[self.switches[i]]) else row[self.switches[i]]

    cdef int64_t judge(self) noexcept nogil:
        cdef bint suspect[MAX_INSTRUMENTS]
        cdef Contest contest
        cdef FaultState state
        cdef Instrument* it
        cdef int64_t again = -1
        cdef int i
        for i in range(self.count):
            suspect[i] = self.instruments[i].state == SUSPECT
        self.bank.hold_contest(&contest, suspect)
        for i in range(self.count):
            it = &self.instruments[i]
            if suspect[i] and it.kind == DRIFT and self.stands_too_long(i):
                it.kind = STUCK
            if suspect[i] and it.kind == STUCK:  # or a long fault would take as long to clear
                self.bank.motions[i].still = fmin(self.bank.motions[i].still, 2 * self.bank.longest_rest(i))
            state = next_state(it, self.finding(i, &contest), 0 if is_away(&self.bank.motions[i]) else self.session.unjudged)
            if state == TRUSTED != it.state:
                self.trust(i)
            elif state != it.state:
                self.distrust(i, state, &contest)
                again = max(again, it.onset if self.withholds(i) else 0)
        self.session.unjudged = 0
        return again

    cdef inline bint stands_too_long(self, int i) noexcept nogil:
        return self.bank.motions[i].still > self.bank.standards[i].rest or self.scanners[i] and (<Scanner>self.scanners[i]).round.stood

    cdef inline double largest_step(self, int i) noexcept nogil:
        cdef int place = self.bank.standards[i].place
        return fmax(self.checks.limits[place].spike, SPIKE_STEPS * self.checks.habits[place].step)

    cdef inline double jump(self, int i) noexcept nogil:
        return self.bank.jump(i, self.largest_step(i), self.checks.habits[self.bank.standards[i].place].run >= 1)

    cdef inline bint jumped(self, int i) noexcept nogil:
        """Two instruments do not fail in the same scan; when a mill trips, several readings leap."""
        cdef int other
        if not self.jump(i):
            return False
        for other in range(self.count):
            if other != i and self.instruments[other].state == TRUSTED and not self.bank.motions[other].absent:
                if fabs(self.bank.motions[other].steps[1]) > self.largest_step(other):
                    return False
        return True

    cdef Finding finding(self, int i, const Contest* contest) noexcept nogil:
        cdef const Standard* standard = &self.bank.standards[i]
        cdef Instrument* it = &self.instruments[i]
        cdef bint switched = standard.outlet and self.session.switched < SWITCH_TICKS
        if it.state == SUSPECT:
            return CLEAR if self.has_recovered(i) else ALONE
        if self.stands_too_long(i) or self.jumped(i) and not switched:
            return GROSS
        if contest.best == i and not contest.plant and contest.contenders == 1 and (self.may_harm(i, contest) or contest.stuck[i]):
            return ALONE
        if switched or not standard.outlet:
            return CLEAR
        return AMONG if (self.raises_doubt(i, contest) if it.state == TRUSTED else self.stays_in_doubt(i, contest)) else CLEAR

    cdef inline bint may_harm(self, int i, const Contest* contest) noexcept nogil:
        """Its failure is an explanation, with an error that would matter."""
        return contest.best >= 0 and contest.contends[i] and fabs(contest.by[i].size) > self.bank.standards[i].least

    cdef inline bint raises_doubt(self, int i, const Contest* contest) noexcept nogil:
        """A slow change that the plant may have made is the plant's, and one that a harmless error explains is that.
        One outlet analyser stands for a doubt: the likeliest."""
        cdef int other
        if not self.may_harm(i, contest) or contest.plant and not contest.abrupt:
            return False
        for other in range(self.count):
            if self.instruments[other].state == DOUBTED:
                return False
            if self.bank.standards[other].outlet and contest.contends[other]:
                if contest.by[other].score > contest.by[i].score or not self.may_harm(other, contest):
                    return False
        return True

    cdef inline bint stays_in_doubt(self, int i, const Contest* contest) noexcept nogil:
        """A rise is the plant's once the reading follows its witness again. A fall must recover."""
        if self.withholds(i):
            return not self.has_recovered(i)
        if contest.best >= 0 and contest.contends[i] and not contest.plant:
            return True
        return fabs(self.bank.quick_deviations(i)) > ALARM_DEVIATIONS or self.bank.seems_still(i)

    cdef inline bint has_recovered(self, int i) noexcept nogil:
        return has_recovered(self.bank, i, &self.instruments[i], self.references + i * self.count)

    cdef void distrust(self, int i, FaultState state, const Contest* contest) noexcept nogil:
        cdef Instrument* it = &self.instruments[i]
        cdef bint jumped = it.finding == GROSS and not self.stands_too_long(i)
        cdef int other, scale = contest.scale if it.finding != GROSS else 0
        cdef double ticks = MEAN_TICKS[scale + 2]
        it.kind = UNEXPLAINED if state == DOUBTED else JUMP if jumped else STUCK if it.finding == GROSS or contest.stuck[i] else DRIFT
        if it.state == TRUSTED:
            it.onset = 2 if jumped else <int64_t>(ticks / self.bank.ticks)
            it.error = self.jump(i) or self.bank.motions[i].steps[1] if it.finding == GROSS else contest.by[i].size
            for other in range(self.count):  # the next slower mean has taken in less of the fault
                self.references[i * self.count + other] = self.bank.residuals[other].means[min(scale + 3, MEANS - 1)] if self.bank.residuals[other].count else NAN
        if it.kind == STUCK:
            it.onset = max(it.onset, <int64_t>(self.bank.motions[i].still / self.bank.ticks))
            self.bank.motions[i].still = fmax(self.bank.motions[i].still, 2 * self.bank.longest_rest(i))
        it.fell, it.state, it.stepped_back = self.withholds(i), state, 0
        for other in range(self.count):
            if other != i and state == SUSPECT and self.instruments[other].state == DOUBTED:
                self.instruments[other].state = TRUSTED
        self.rest_estimate(i)

    cdef void inherit(self, int i, int kind) noexcept nogil:
        """An old fault, of which only training knows the level before. Its error is yet to be measured, but only
        a fall is handed on as a doubt."""
        cdef int other
        self.instruments[i] = Instrument(
            state=DOUBTED if kind == UNEXPLAINED else SUSPECT, finding=ALONE, kind=kind, fell=False, stepped_back=0,
            held=0, probation=0, error=-1e-30, onset=2**30, resting=0,
        )
        self.bank.motions[i].still = 2 * self.bank.longest_rest(i) if kind == STUCK else 0
        for other in range(self.count):
            self.references[i * self.count + other] = self.bank.standards[other].usual

    cdef void trust(self, int i) noexcept nogil:
        """A step that was the plant's is no longer news. A fault's whole past is forgotten."""
        cdef const Standard* standard = &self.bank.standards[i]
        cdef bint withheld = self.withholds(i)
        cdef int other, mean
        # A stand-in for the reagent's flow has taught the filters things that never happened.
        self.checks.counters.restart |= self.bank.is_meter(i) and not self.checks.limits[standard.place].sides
        self.instruments[i].state, self.instruments[i].finding, self.bank.motions[i].still = TRUSTED, CLEAR, 0
        self.session.guessing &= standard.place != self.target
        for other in range(self.count):
            if self.bank.signatures[i, other] and withheld:
                self.bank.start_afresh(other)
                if other != i and not self.bank.standards[other].outlet:  # the lags in its witness still hold the fault
                    self.instruments[other].resting = min(self.instruments[i].onset, <int64_t>(MEAN_TICKS[4] / self.bank.ticks))
        for mean in range(QUICK_MEAN + 1, ABRUPT_SCALES + 2):
            self.bank.residuals[i].means[mean] = self.bank.residuals[i].means[<int>QUICK_MEAN]
        self.rest_estimate(i)

    cdef inline void rest_estimate(self, int i) noexcept nogil:
        """The estimate moves when an input leaves it or returns, which is no move of the plant."""
        cdef int other
        for other in range(self.count):
            if other != i and self.bank.standards[other].place == self.target and self.bank.witnesses[other].form == CHANGE:
                self.instruments[other].resting = 2 * self.lead

    cdef list faults(self, names, FaultState state):
        return [
            Fault(names[self.bank.standards[i].place], FAULT_KINDS[self.instruments[i].kind])
            for i in range(self.count) if self.instruments[i].state == state and self.withholds(i)
        ]

    cdef inline void mark(self) noexcept nogil:
        cdef int i
        for i in range(self.count):
            self.checks.limits[self.bank.standards[i].place].distrusted = self.withholds(i)

    cdef inline bint doubts(self, int place) noexcept nogil:
        cdef int i
        for i in range(self.count):
            if self.bank.standards[i].place == place:
                return self.instruments[i].state != TRUSTED or fabs(self.bank.quick_deviations(i)) > ALARM_DEVIATIONS
        return False

    cdef inline void grade(self, Checked* scan, int64_t ago) noexcept nogil:
        """Of the scan `ago` scans before the one that was last judged."""
        cdef Instrument* it
        cdef int i, place, first = -1  # the oldest suspect is the cause of any others
        for i in range(self.count):
            it, place = &self.instruments[i], self.bank.standards[i].place
            if it.state == TRUSTED or ago > it.onset:
                continue
            if self.withholds(i) and scan.doubt_tag == place:
                scan.doubt = 0
            if it.state == DOUBTED:
                blame(scan, UNCERTAIN, FEEDBACK_SUSPECT if self.withholds(i) else 0, place, UNEXPLAINED)
                continue
            self.grade_without(i, scan, it.onset - ago)
            first = i if first < 0 or it.onset > self.instruments[first].onset else first
        if self.session.switched < SWITCH_TICKS / 2:  # the model cannot know what is coming
            blame(scan, UNCERTAIN, OUTSIDE_ENVELOPE, self.session.switch_place, OUTSIDE)
        if first >= 0:
            blame(scan, UNCERTAIN if scan.grade != GOOD else GOOD, INSTRUMENT_SUSPECT, self.bank.standards[first].place, self.instruments[first].kind)

    cdef inline void grade_without(self, int i, Checked* scan, int64_t scans) noexcept nogil:
        cdef const Standard* standard = &self.bank.standards[i]
        cdef const Limits* limits = &self.checks.limits[standard.place]
        cdef int grade = GOOD, bits = INSTRUMENT_SUSPECT | (FEEDBACK_SUSPECT if standard.outlet else 0)
        if standard.place == self.target:
            grade = UNCERTAIN if self.session.guessing else max(grade_of_hold(limits, scans), <int>UNCERTAIN)
            bits |= ANALYSER_HELD
        elif not limits.optional:
            # On INPUT_SUBSTITUTED the PLC does without its inlet analyser, for which a meter or an outlet is no cause.
            scan.unproven, bits = True, bits | (INPUT_INVALID if standard.vital else INPUT_SUBSTITUTED)
            if standard.vital and limits.sides:
                scan.lost_sides |= limits.sides if scans > limits.max_hold else 0
            elif standard.vital and not limits.backed:
                grade = UNCERTAIN
        blame(scan, grade, bits, -1, NO_FAULT)
