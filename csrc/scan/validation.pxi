# All instruments together: which of them is to blame, and what the scan does without it.

cdef double OUTSIDE_LENIENCE = 2.5, SCANNING_LENIENCE = 1.5
cdef int RUN_DOWN_PATIENCES = 30


cdef inline bint scans(const Instrument* it) noexcept nogil:
    return it.scanner and (<Scanner>it.scanner).round.length


@cython.final
cdef class Validator:
    cdef readonly bytearray memory, start_memory
    cdef Evaluator program
    cdef Checks checks
    cdef tuple tables
    cdef list scanners
    cdef Instrument* instruments
    cdef Expected* expected
    cdef bint* started_astray  # the estimate has had to start from the reading of a suspect target
    cdef int count, target
    cdef bint fills_gaps

    def __init__(self, validation, names, int target, Checks checks, double period_s):
        self.target, self.checks, self.scanners = target, checks, []
        witnesses, self.fills_gaps = validation.witnesses, validation.fills_gaps
        self.count, self.program = len(witnesses), Evaluator(validation.program)
        self.tables = (
            bytearray(self.count * sizeof(Instrument)),
            bytearray(self.count * sizeof(Expected)),
            *[bytearray(np.array([*each.spans, *each.strays], float).tobytes()) for each in witnesses],
        )
        self.instruments, self.expected = <Instrument*>address(self.tables[0]), <Expected*>address(self.tables[1])
        self.memory, self.start_memory = bytearray(self.count * sizeof(Standing)), bytearray(sizeof(bint))
        self.started_astray = <bint*>address(self.start_memory)
        cdef int i, place
        for i, each in enumerate(witnesses):
            place = names.index(each.tag)
            self.instruments[i] = Instrument(
                place, <double*>address(self.tables[2 + i]), len(each.spans), each.noise, each.patience_scans,
                each.jumps, each.vital, each.analyser, each.vital or place == target,
                <Standing*>address(self.memory) + i, self.expected + i, NULL,
            )
            self.instruments[i].now.last = NAN
            if each.may_scan:
                scanner = Scanner(period_s, each.strays[0])
                self.scanners.append(scanner)
                self.instruments[i].scanner = <void*>scanner

    cdef inline bint average_rounds(self, float* measured, const Checked* scan) noexcept nogil:
        """Before each scan. Gives whether an analyser scans, so that its reading has changed."""
        cdef Instrument* it
        cdef bint scanned, any_scans = False
        cdef int i
        for i in range(self.count):
            it = &self.instruments[i]
            if it.scanner:
                scanned = scans(it)
                measured[it.place] = (<Scanner>it.scanner).whole(measured[it.place], scan.grade != BAD)
                any_scans |= scans(it)
                if scans(it) and not scanned and it.now.verdict == JUMP + 1:  # it may have been the next probe
                    if fmax(fabs(it.now.size), fabs(it.now.miss)) < (<Scanner>it.scanner).reach():
                        self.trust(it)
        return any_scans

    cdef inline void follow_witnesses(self, const float* known, bint undone) noexcept nogil:
        cdef Instrument* it
        cdef int i
        for i in range(self.count):
            it = &self.instruments[i]
            if it.scanner:
                (<Scanner>it.scanner).follow(known[it.place], it.expected.reading, undone)

    cdef int64_t step(self, const float* raw, const float* measured, const Checked* scan, bint resuming) noexcept nogil:
        """After `program` has run. Gives how many scans to do again, or -1 if no verdict changed."""
        cdef Instrument* it
        cdef Standing* now
        cdef double x, innovation, lenience
        cdef int64_t again = -1
        cdef int i, verdict, others, suspects = 0, suspect_inputs = 0
        cdef bint returning = False
        for i in range(self.count):
            it = &self.instruments[i]
            suspects += it.now.verdict != 0
            self.count_return(it, measured[it.place])
            if it.place != self.target:  # which is in no other's witness, though a meter's PLC answers it
                suspect_inputs += it.now.verdict != 0
                returning |= it.now.returning > 0
        for i in range(self.count):
            it, now = &self.instruments[i], self.instruments[i].now
            x, verdict = measured[it.place] + remainder_of(now, -1), now.verdict
            innovation = x - it.expected.reading
            count_scan(now, raw[it.place])
            if scan.unsteady:
                now.last = NAN
                if verdict and now.onset < RUN_DOWN_PATIENCES * it.patience and scan.bits & INHIBITED:
                    self.trust(it)
                    again = max(again, 0)
            if verdict == STUCK + 1 and isfinite(x) and isnan(innovation + now.last):
                # Its witness may rest on another suspect, but its own movement clears it.
                track_movement(it, x, 0)
                if now.moves >= MOVES_OF_A_SOUND_READING:
                    again = max(again, self.trust(it))
                    continue
            if not verdict and (scan.cold or resuming or isfinite(x) and isnan(innovation) and not it.analyser):
                now.last = NAN  # what it did while it had no witness is no jump
            if scan.unsteady or scan.blind or scan.cold or isnan(innovation):
                continue
            if isnan(now.last):
                watch_afresh(now, x)
                continue
            if returning or now.returning:
                now.travel = now.missed = 0
            lenience, others = it.expected.scale, (suspects if it.controlled else suspect_inputs) - (verdict != 0)
            if scan.outside > (scan.outside_tag == it.place) or others:
                lenience *= OUTSIDE_LENIENCE
            elif scans(it):
                lenience *= SCANNING_LENIENCE
            again = max(again, self.judge(it, x, innovation, lenience))
        return again

    cdef inline int64_t judge(self, Instrument* it, double x, double innovation, double lenience) noexcept nogil:
        cdef Standing* now = it.now
        cdef const Limits* limits = &self.checks.limits[it.place]
        cdef int verdict = now.verdict
        cdef int64_t again
        track_movement(it, x, innovation)
        if not verdict:
            self.question(it, x, innovation, lenience)
        elif not agrees(it, x, innovation, lenience):
            now.agreed = 0
        elif has_agreed_enough(it):
            again = self.trust(it)
            if it.place != self.target and verdict != DRIFT + 1 and (it.analyser or not it.vital):
                now.eased = now.miss
            return again
        else:
            now.agreed += 1
        if x != now.last:
            take_new_reading(it, x)
        if now.verdict == verdict:
            return -1
        now.level = x - now.size
        now.settled = it.analyser and limits.envelope_low <= now.level <= limits.envelope_high
        return now.onset

    cdef inline void question(self, const Instrument* it, double x, double innovation, double lenience) noexcept nogil:
        cdef Standing* now = it.now
        if it.scanner and (<Scanner>it.scanner).round.stood:
            watch_afresh(now, x)
            accuse(now, STUCK, (<Scanner>it.scanner).round.stood, innovation)
            return
        if test_for_jump(it, x, innovation, lenience):
            return
        test_for_standing_still(it, x, lenience)
        # A plain input's witness is its peers, whose own brief faults must pass first.
        if now.strained and (it.analyser or it.vital or now.strained > it.patience and self.stood_longest(it)):
            accuse(now, STUCK, now.still, now.missed)
        elif fabs(it.expected.drift) < 0.5:
            now.forgiven = False
        elif lenience < OUTSIDE_LENIENCE and not now.forgiven and fabs(it.expected.drift) >= 1 and self.drifts_most(it):
            accuse(now, DRIFT, 0, 0)

    cdef inline bint stood_longest(self, const Instrument* it) noexcept nogil:
        """A stuck input misleads the witnesses of its peers too, but has stood still for longer than they."""
        cdef Instrument* other
        cdef int i
        for i in range(self.count):
            other = &self.instruments[i]
            if other.now.strain > 0.5 and other.now.still > it.now.still and not other.analyser and not other.now.verdict:
                return False
        return True

    cdef inline bint drifts_most(self, const Instrument* it) noexcept nogil:
        """One instrument's drift shows in its peers' witnesses too, but less."""
        cdef int i
        for i in range(self.count):
            if self.instruments[i].now.verdict or fabs(self.expected[i].drift) > fabs(it.expected.drift):
                return False
        return True

    cdef inline void count_return(self, const Instrument* it, float x) noexcept nogil:
        cdef Standing* now = it.now
        now.returning -= now.returning > 0
        if isfinite(x) and now.absent > self.checks.max_gap and not it.analyser:
            now.returning = RETURN_SCANS
        now.absent = 0 if isfinite(x) else now.absent + 1

    cdef inline int64_t trust(self, const Instrument* it) noexcept nogil:
        """Gives how many scans may be done again with its readings."""
        cdef Standing* now = it.now
        cdef int i, verdict = now.verdict
        cdef bint meter = it.vital and not it.analyser
        # While the balance closes, it was the flow that stood still, as at the end of the PLC's authority.
        cdef bint truthful = meter and verdict == STUCK + 1 and fabs(it.expected.apart) < 1
        cdef int64_t again = now.onset if truthful and now.onset < 2 * CHECKPOINT_SCANS else 0
        for i in range(self.count):  # a meter has two witnesses
            now = self.instruments[i].now
            if self.instruments[i].place == it.place and now.verdict == verdict:
                now.verdict, now.last, now.cleared, now.masked = 0, NAN, max(now.cleared, 0), 0 if again else now.masked
                now.forgiven, now.eased, now.returning = True, 0, RETURN_SCANS if now.masked else 0
        if it.place == self.target and self.started_astray[0]:
            self.checks.counters.restart, self.started_astray[0] = True, False
        # A stand-in for the reagent's flow has taught the filters things that never happened.
        self.checks.counters.restart |= meter and not again and not self.checks.limits[it.place].sides
        return again

    cdef inline bint doubts(self, int place) noexcept nogil:
        cdef int i
        for i in range(self.count):
            if self.instruments[i].place == place and (self.instruments[i].now.verdict or self.instruments[i].now.pending_age):
                return True
        return False

    cdef inline void mark(self) noexcept nogil:
        cdef Limits* limits = self.checks.limits
        cdef int i
        for i in range(self.count):
            limits[self.instruments[i].place].distrusted = False
        for i in range(self.count):
            limits[self.instruments[i].place].distrusted |= self.instruments[i].now.cleared < 0

    cdef inline void mask(self, float* known, Checked* scan, int64_t ago) noexcept nogil:
        """Takes the suspects' readings out of the scan `ago` scans before the one that was last judged."""
        cdef Instrument* it
        cdef Instrument* first = NULL  # the cause of any others
        cdef Standing* now
        cdef float reading = known[max(self.target, 0)]
        cdef int i
        for i in range(self.count):
            it, now = &self.instruments[i], self.instruments[i].now
            if now.masked and ago <= now.masked and (now.cleared < 0 or ago >= now.cleared):
                known[it.place] = NAN
                scan.doubt = 0 if scan.doubt_tag == it.place else scan.doubt
            elif now.eased:
                known[it.place] += remainder_of(now, ago)
            if not now.verdict or ago > now.onset:
                continue
            if it.place == self.target:
                # With no reading at all the filters could not start, and there would be no witness to clear it.
                known[it.place] = reading if scan.cold else NAN
                self.started_astray[0] |= scan.cold
            self.grade_without(it, scan, now.onset - ago)
            if not first or now.onset > first.now.onset:
                first = it
        if first:
            blame(scan, UNCERTAIN if scan.grade != GOOD else GOOD, INSTRUMENT_SUSPECT, first.place, first.now.verdict - 1)

    cdef inline void grade_without(self, const Instrument* it, Checked* scan, int64_t scans) noexcept nogil:
        cdef const Limits* limits = &self.checks.limits[it.place]
        cdef int grade = GOOD, bits = INSTRUMENT_SUSPECT
        if it.place == self.target:
            grade = UNCERTAIN if self.started_astray[0] else max(grade_of_hold(limits, scans), <int>UNCERTAIN)
            bits |= ANALYSER_HELD | FEEDBACK_SUSPECT
        elif it.now.verdict == DRIFT + 1:  # its offset is in its stand-in too
            scan.unproven = True
        elif not limits.optional:
            # On INPUT_SUBSTITUTED the PLC does without its inlet analyser, for which a meter or an outlet is no cause.
            scan.unproven, bits = True, bits | (INPUT_INVALID if it.vital else INPUT_SUBSTITUTED)
            if it.vital and not limits.sides:
                grade = UNCERTAIN
            elif it.vital:
                bits |= FEEDBACK_SUSPECT if limits.max_hold else 0
                scan.lost_sides |= limits.sides if scans > limits.max_hold else 0
        blame(scan, grade, bits, -1, NO_FAULT)
