# Each instrument against its witness: what the model, or its peers, expect of its next reading.
# The innovation is the reading less that. docs/equations.md has the tests.

cdef double SMOOTHING = 0.25
cdef double SMOOTHED_VARIANCE = SMOOTHING / (2 - SMOOTHING)  # of white noise with variance 1
cdef double STILL_VARIANCE = 2.5, MOVED = 30  # the reference and the threshold of Page's CUSUM for movement
cdef double NOISE_DEVIATIONS = 5
cdef double OUTSIDE_LENIENCE = 2.5, SCANNING_LENIENCE = 1.5
cdef double AGREEMENT = 0.45  # of the fault's size
cdef double UNDER_WAY = 0.1  # of the stray in one scan
cdef double STILL_PATIENCES = 2.5
cdef int RETURN_SCANS = 120  # for an input to come back in
cdef double MODEL_ERROR = 0.25  # of what the witness moved
cdef double ABRUPT = 0.3  # the most that a reading moves beside a jump, unless it is an analyser's
cdef double LONG_STILL = 5  # patiences; an analyser that has stood so long may stray half as far. A controlled one gets twice that.
cdef int VOUCHING_PATIENCES = 5  # for a fault to show in full in `apart`
cdef double MISLED_LENIENCE = 1.5
cdef int LATE_PATIENCES = 8  # a witness that was only slow has caught up by then
cdef double LATE_APART = 1.25  # by then its own witness may have wandered to it, so others must nearly vouch
cdef int UNSTUCK_PATIENCES = 15
cdef double WILD = 4  # times the last reading
cdef double KEPT_GROWING = 1.5  # times the surprise at the verdict
cdef int MOVES_OF_A_LIVE_READING = 2, MOVES_OF_A_SOUND_READING = 5


@cython.final
cdef class Validator:
    cdef readonly bytearray memory, start_memory
    cdef Evaluator program
    cdef Checks checks
    cdef tuple tables
    cdef list scanners
    cdef Standard* standards
    cdef Standing* standings
    cdef Expected* expected
    cdef bint* started_astray  # the estimate has had to start from the reading of a suspect target
    cdef int count, target

    def __init__(self, validation, names, int target, Checks checks, double period_s):
        self.target, self.checks, self.scanners = target, checks, []
        witnesses = validation.witnesses
        self.count, self.program = len(witnesses), Evaluator(validation.program)
        self.tables = (
            bytearray(self.count * sizeof(Standard)),
            bytearray(self.count * sizeof(Expected)),
            *[bytearray(np.array([*each.spans, *each.strays], float).tobytes()) for each in witnesses],
        )
        self.standards, self.expected = <Standard*>address(self.tables[0]), <Expected*>address(self.tables[1])
        self.memory = bytearray(self.count * sizeof(Standing))
        self.standings = <Standing*>address(self.memory)
        self.start_memory = bytearray(sizeof(bint))
        self.started_astray = <bint*>address(self.start_memory)
        cdef int i
        for i, each in enumerate(witnesses):
            self.standards[i] = Standard(
                names.index(each.tag), <double*>address(self.tables[2 + i]), len(each.spans), each.noise,
                each.patience_scans, each.jumps, each.vital, each.analyser, NULL,
            )
            self.standings[i].last = NAN
            if each.analyser:
                self.scanners.append(Scanner(period_s, each.strays[0]))
                self.standards[i].scanner = <void*>self.scanners[len(self.scanners) - 1]

    cdef inline bint scans(self, int i) noexcept nogil:
        return self.standards[i].scanner and (<Scanner>self.standards[i].scanner).round.length

    cdef inline bint average_rounds(self, float* measured, const Checked* scan) noexcept nogil:
        """Before each scan. Gives whether an analyser scans, so that its reading has changed."""
        cdef Standing* now
        cdef bint scanned, any_scans = False
        cdef int i, place
        for i in range(self.count):
            if not self.standards[i].scanner:
                continue
            now, place, scanned = &self.standings[i], self.standards[i].place, self.scans(i)
            measured[place] = (<Scanner>self.standards[i].scanner).whole(measured[place], scan.grade != BAD)
            any_scans |= self.scans(i)
            if self.scans(i) and not scanned and now.verdict == JUMP + 1:
                if fmax(fabs(now.size), fabs(now.miss)) < 1.5 * (<Scanner>self.standards[i].scanner).reach():
                    self.trust(i)
        return any_scans

    cdef inline void follow_witnesses(self, const float* known, bint undone) noexcept nogil:
        cdef int i
        for i in range(self.count):
            if self.standards[i].scanner:
                (<Scanner>self.standards[i].scanner).follow(known[self.standards[i].place], self.expected[i].reading, undone)

    cdef inline double stray(self, int i, double span) noexcept nogil:
        """Readings that are noisier than in training stray further."""
        cdef Standard* standard = &self.standards[i]
        cdef double excess = self.standings[i].noise * self.standings[i].noise - standard.noise * standard.noise
        return along_curve(span, standard.strays, standard.stray_count) + NOISE_DEVIATIONS * sqrt(2 * fmax(excess, 0))

    cdef inline void track_movement(self, int i, double x, double innovation) noexcept nogil:
        """Whether the reading has done more than its noise explains, since it last did."""
        cdef Standing* now = &self.standings[i]
        cdef double noise = fmax(now.noise, self.standards[i].noise), away
        now.stood = max(now.still, now.stood - now.stood // 8)
        now.smooth += SMOOTHING * (x - now.smooth)
        away = now.smooth - now.anchor
        now.cusum = fmax(now.cusum + away * away / (SMOOTHED_VARIANCE * noise * noise) - STILL_VARIANCE, 0)
        if not now.cusum < MOVED:
            # Halved, not cleared: a live reading moves again and again, and noise does so only once.
            now.anchor, now.cusum, now.count = now.smooth, 0, 0
            now.misled += 0 if now.verdict else now.missed / 2
            now.travel, now.missed, now.still = now.travel / 2, now.missed / 2, now.still // 2
            now.moves += now.moves < MOVES_OF_A_SOUND_READING
        elif now.verdict == STUCK + 1 and now.count > LONG_STILL * self.standards[i].patience:
            now.moves = 0  # hours of noise add up to a few
        now.still += 1
        now.misled -= now.misled / RETURN_SCANS
        now.count += 1
        now.anchor += (x - now.anchor) / (now.count + 1)
        if not now.verdict:
            now.travel += x - now.last - innovation
            now.missed += innovation

    cdef inline void accuse(self, Standing* now, int kind, int64_t onset, double size) noexcept nogil:
        now.verdict, now.onset, now.miss, now.size = kind + 1, onset, size, size
        if kind != DRIFT:  # an undoing must not bring back the last fault either
            now.masked, now.cleared = max(onset, now.masked if now.cleared < 2 * CHECKPOINT_SCANS else 0), -1
        now.agreed = now.moves = now.pending_age = 0
        now.across_gap = now.jumped_back = False

    cdef inline void question(self, int i, double x, double innovation, double lenience) noexcept nogil:
        cdef Standard* standard = &self.standards[i]
        cdef Standing* now = &self.standings[i]
        cdef int64_t span = now.age + now.pending_age
        cdef double moved = x - now.last + now.pending_moved, surprise = innovation + now.pending + now.unshown, most, long_still
        # A reading that stayed is not to blame for its witness's leap, and one that is under way may go on.
        most = lenience * self.stray(i, span) + MODEL_ERROR * fabs(moved - surprise)
        most += 2 * fmax(fabs(now.trend) - UNDER_WAY * self.stray(i, 1), 0) * min(span, 15)
        now.unshown = now.unshown + innovation if x == now.last else 0
        if standard.jumps and fabs(surprise) > most and moved / surprise > 0.5:
            if not now.pending_age and standard.analyser and self.came_unstuck(i, x):
                self.accuse(now, STUCK, now.stood, surprise)
                return
            if not now.pending_age and not (span == 2 and now.raw_steps[1] / surprise > 0.3):  # unless it was withheld
                now.pending, now.pending_moved, now.pending_age = surprise, moved, span
                return
            if standard.analyser or self.was_abrupt(now):
                self.accuse(now, JUMP, span, surprise)
                now.across_gap = span > 4
                return
        now.pending = now.pending_moved = now.pending_age = 0
        now.trend += SMOOTHING * (surprise / span - now.trend)
        # A coarse reading may be a whole step behind.
        most = lenience * self.stray(i, now.still) + (fabs(now.step) if x == now.last else 0)
        if standard.analyser:
            long_still = LONG_STILL * standard.patience * (2 if standard.vital or standard.place == self.target else 1)
            most /= 1 + (now.still / long_still) ** 2
            most = fmax(most, MISLED_LENIENCE * fabs(now.misled))  # the plant has changed
        now.strain = fmin(fabs(now.travel), fabs(now.missed)) / most if now.still >= STILL_PATIENCES * standard.patience else 0
        now.strained = now.strained + 1 if now.strain > 1 else 0
        # A plain input's witness is its peers, whose own brief faults must pass first.
        if now.strained and (standard.analyser or standard.vital or now.strained > standard.patience and self.stood_longest(i)):
            self.accuse(now, STUCK, now.still, now.missed)
        elif fabs(self.expected[i].drift) < 0.5:
            now.forgiven = False
        elif lenience < OUTSIDE_LENIENCE and not now.forgiven and self.drifts_most(i):
            self.accuse(now, DRIFT, 0, 0)

    cdef inline bint came_unstuck(self, int i, double x) noexcept nogil:
        """No live analyser stands still so long, so its old level is the one to doubt; unless the new is wild."""
        cdef Standing* now = &self.standings[i]
        return now.stood > UNSTUCK_PATIENCES * self.standards[i].patience and 1 / WILD < x / now.last < WILD

    cdef inline bint was_usual(self, int i, double level) noexcept nogil:
        cdef const Limits* limits = &self.checks.limits[self.standards[i].place]
        return limits.envelope_low <= level <= limits.envelope_high

    cdef inline bint was_abrupt(self, const Standing* now) noexcept nogil:
        """One step, with no movement into it or on from it. A mill trip or a valve takes several."""
        cdef int back = 1 if fabs(now.raw_steps[1]) > fabs(now.raw_steps[2]) else 2
        cdef double step = now.raw_steps[back]
        return now.raw_steps[back - 1] / step < ABRUPT and now.raw_steps[back + 1] / step < ABRUPT

    cdef inline bint stood_longest(self, int i) noexcept nogil:
        """A stuck input misleads the witnesses of its peers too, but has stood still for longer than they."""
        cdef int other
        for other in range(self.count):
            if self.standings[other].strain > 0.5 and self.standings[other].still > self.standings[i].still:
                if not self.standards[other].analyser and not self.standings[other].verdict:
                    return False
        return True

    cdef inline bint drifts_most(self, int i) noexcept nogil:
        """One instrument's drift shows in its peers' witnesses too, but less."""
        cdef int other
        for other in range(self.count if fabs(self.expected[i].drift) >= 1 else 0):
            if self.standings[other].verdict or fabs(self.expected[other].drift) > fabs(self.expected[i].drift):
                return False
        return fabs(self.expected[i].drift) >= 1

    cdef inline bint agrees(self, int i, double x, double miss, double lenience) noexcept nogil:
        """Its witness now runs on from the onset, so the innovation is the whole disagreement."""
        cdef Standing* now = &self.standings[i]
        # A wrong scale shows less at a lower level.
        cdef double size = fabs(now.size) * between(fabs(self.expected[i].reading / now.level), 0.3, 1)
        cdef double most = fmax(AGREEMENT * size, self.stray(i, 1) * self.standards[i].analyser)
        cdef bint leapt = fabs(miss - now.miss) > most
        cdef bint late = now.settled and now.onset >= LATE_PATIENCES * self.standards[i].patience
        if now.verdict == DRIFT + 1:
            return fabs(self.expected[i].drift) < 0.5
        if self.standards[i].analyser and not now.across_gap and now.onset < self.standards[i].patience and miss / now.size > 1:
            now.size = miss  # it is still coming through the analyser's lag
        if leapt:
            now.jumped_back = fabs(miss) < fabs(now.miss) / 2 and (x - now.last) / (miss - now.miss) > 0.3
        now.across_gap &= not leapt and now.onset < LATE_PATIENCES * self.standards[i].patience
        now.miss = miss if leapt else now.miss + SMOOTHING * (miss - now.miss)
        if now.across_gap and now.miss / now.size > KEPT_GROWING:  # it began unseen, and has the plant's dynamics
            now.agreed = 2 * self.standards[i].patience
            return True
        if now.verdict == STUCK + 1:
            if now.moves >= MOVES_OF_A_SOUND_READING:
                return True
            if not self.standards[i].jumps:  # its witness was the advice, which has ceased
                return False
            most = fmax(most, lenience * self.stray(i, now.onset))
        elif fabs(self.expected[i].apart) < 1 and now.onset > VOUCHING_PATIENCES * self.standards[i].patience:
            return True
        elif now.jumped_back:
            most = between(lenience * self.stray(i, now.onset), most, 2 * most)
        elif fabs(self.expected[i].apart) > (LATE_APART if late else 2):
            return False
        elif late and (x - now.level) / now.size > fmax(0.5, 2 * self.stray(i, 1) / fabs(now.size)):
            return False  # it has not come back: the plant, or the witness, has wandered to it
        elif late and size < fabs(now.size) / 2:
            return False  # so far down, a wrong scale cannot be told from the witness's error
        return fabs(now.miss) < most and now.moves >= MOVES_OF_A_LIVE_READING

    cdef inline bint has_agreed_enough(self, int i) noexcept nogil:
        """Test gas may happen to agree, but it is flat: so an analyser must still move once it has arrived."""
        cdef Standing* now = &self.standings[i]
        if now.verdict == JUMP + 1 and self.standards[i].analyser:
            return now.agreed >= 2 * self.standards[i].patience and now.count == 1
        return now.agreed >= self.standards[i].patience

    cdef inline bint is_returning(self, int i, float x) noexcept nogil:
        cdef Standing* now = &self.standings[i]
        now.returning -= now.returning > 0
        if isfinite(x) and now.absent > self.checks.max_gap and not self.standards[i].analyser:
            now.returning = RETURN_SCANS
        now.absent = 0 if isfinite(x) else now.absent + 1
        return now.returning > 0

    cdef int64_t step(self, const float* raw, const float* measured, const Checked* scan, bint resuming) noexcept nogil:
        """After `program` has run. Gives how many scans to do again for a new suspect; 0 if one was only
        cleared, and -1 if no verdict changed."""
        cdef Standing* now
        cdef double x, innovation, lenience
        cdef int64_t again = -1
        cdef int i, place, verdict, back, suspects = 0
        cdef bint returning = False
        for i in range(self.count):
            suspects += self.standings[i].verdict != 0
            returning |= self.is_returning(i, measured[self.standards[i].place])
        for i in range(self.count):
            now, place = &self.standings[i], self.standards[i].place
            x, verdict = measured[place] + self.remainder(now, -1), now.verdict
            innovation = x - self.expected[i].reading
            now.age += 1
            for back in range(3, 0, -1):
                now.raw_steps[back] = now.raw_steps[back - 1]
            now.raw_steps[0], now.raw = raw[place] - now.raw, raw[place]
            now.onset += verdict != 0
            now.masked += now.masked > 0
            now.cleared += now.cleared >= 0
            if scan.unsteady:
                now.last = NAN
                if verdict and now.onset < 30 * self.standards[i].patience and scan.bits & INHIBITED:
                    self.trust(i)  # it was the run-down
                    again = max(again, 0)
            if verdict == STUCK + 1 and isfinite(x) and isnan(innovation + now.last):
                # Its witness may rest on another suspect, but its own movement clears it.
                self.track_movement(i, x, 0)
                if now.moves >= MOVES_OF_A_SOUND_READING:
                    again = max(again, self.trust(i))
                    continue
            if not verdict and (scan.cold or resuming or isfinite(x) and isnan(innovation) and not self.standards[i].analyser):
                now.last = NAN  # what it did while it had no witness is no jump
            if scan.unsteady or scan.blind or scan.cold or isnan(innovation):
                continue
            if isnan(now.last):
                now.smooth = now.anchor = now.last = x
                now.cusum = now.travel = now.missed = now.still = now.count = now.trend = now.pending_age = now.pending = now.pending_moved = 0
                now.unshown = now.stood = now.age = 0
                continue
            lenience = self.expected[i].scale
            if returning:
                now.travel = now.missed = 0
            if scan.outside > (scan.outside_tag == place) or suspects > (verdict != 0):
                lenience *= OUTSIDE_LENIENCE
            elif self.scans(i):
                lenience *= SCANNING_LENIENCE
            self.track_movement(i, x, innovation)
            if not verdict:
                self.question(i, x, innovation, lenience)
            elif not self.agrees(i, x, innovation, lenience):
                now.agreed = 0
            elif self.has_agreed_enough(i):
                again = max(again, self.trust(i))
                if place != self.target and verdict != DRIFT + 1 and (self.standards[i].analyser or not self.standards[i].vital):
                    now.eased = now.miss
                continue
            else:
                now.agreed += 1
            if x != now.last:
                if now.age == 1:  # the second difference of white noise has a mean size of 1.95 deviations
                    now.noise += HABIT_RATE * (
                        fmin(fabs(x - now.last - now.step) / 1.95, 3 * fmax(now.noise, self.standards[i].noise))
                        - now.noise
                    )
                now.step, now.last, now.age = x - now.last, x, 0
            if now.verdict != verdict:
                now.level, now.settled = x - now.size, self.standards[i].analyser and self.was_usual(i, x - now.size)
                again = max(again, now.onset if now.verdict else 0)
        return again

    cdef inline double remainder(self, const Standing* now, int64_t ago) noexcept nogil:
        """An input comes back gradually, since the estimator has learnt to live with its stand-in's error."""
        return -now.eased * between(1 - (now.cleared - ago) / <double>RETURN_SCANS, 0, 1) if now.cleared >= 0 else 0

    cdef inline int64_t trust(self, int i) noexcept nogil:
        """Gives how many scans may be done again with its readings."""
        cdef Standard* standard = &self.standards[i]
        cdef Standing* now = &self.standings[i]
        cdef int each, verdict = now.verdict
        cdef bint meter = standard.vital and not standard.analyser
        # While the balance closes, it was the flow that stood still, as at the end of the PLC's authority.
        cdef bint truthful = meter and verdict == STUCK + 1 and fabs(self.expected[i].apart) < 1
        cdef int64_t again = now.onset if truthful and now.onset < 2 * CHECKPOINT_SCANS else 0
        for each in range(self.count):  # a meter has two witnesses
            now = &self.standings[each]
            if self.standards[each].place == standard.place and now.verdict == verdict:
                now.verdict, now.last, now.cleared, now.masked = 0, NAN, max(now.cleared, 0), 0 if again else now.masked
                now.forgiven, now.eased, now.returning = True, 0, RETURN_SCANS if now.masked else 0
        if standard.place == self.target and self.started_astray[0]:
            self.checks.counters.restart, self.started_astray[0] = True, False
        # A stand-in for the reagent's flow has taught the filters things that never happened.
        self.checks.counters.restart |= meter and not again and not self.checks.limits[standard.place].sides
        return again

    cdef inline void mark(self) noexcept nogil:
        cdef Limits* limits = self.checks.limits
        cdef int i
        for i in range(self.count):
            limits[self.standards[i].place].distrusted = False
        for i in range(self.count):
            limits[self.standards[i].place].distrusted |= self.standings[i].cleared < 0

    cdef inline void mask(self, float* known, Checked* scan, int64_t ago) noexcept nogil:
        """Takes the suspects' readings out of the scan `ago` scans before the one that was last judged."""
        cdef const Limits* limits
        cdef Standing* now
        cdef int i, place, grade, bits, fault_bit, first = -1
        cdef int64_t oldest = -1
        cdef float reading = known[max(self.target, 0)]
        for i in range(self.count):
            now, place = &self.standings[i], self.standards[i].place
            if now.masked and ago <= now.masked and (now.cleared < 0 or ago >= now.cleared):
                known[place] = NAN
                scan.doubt = 0 if scan.doubt_tag == place else scan.doubt
            elif now.eased:
                known[place] += self.remainder(now, ago)
            if not now.verdict or ago > now.onset:
                continue
            limits, bits = &self.checks.limits[place], INSTRUMENT_SUSPECT
            # The PLC does without its inlet analyser on INPUT_SUBSTITUTED, which a meter or an outlet gives no cause for.
            fault_bit = INPUT_INVALID if self.standards[i].vital else INPUT_SUBSTITUTED
            if now.verdict == DRIFT + 1 and place != self.target:  # its offset is in its stand-in too
                grade, scan.unproven = GOOD, True
            elif limits.optional:
                grade = GOOD
            elif place == self.target:
                # With no reading at all the filters could not start, and there would be no witness to clear it.
                known[place] = reading if scan.cold else NAN
                self.started_astray[0] |= scan.cold
                grade = UNCERTAIN if self.started_astray[0] else max(grade_of_hold(limits, now.onset - ago), <int>UNCERTAIN)
                bits |= ANALYSER_HELD | FEEDBACK_SUSPECT
            elif limits.sides:
                grade, scan.unproven, bits = GOOD, True, bits | fault_bit
                bits |= FEEDBACK_SUSPECT if self.standards[i].vital and limits.max_hold else 0
                if self.standards[i].vital and now.onset - ago > limits.max_hold:
                    scan.lost_sides |= limits.sides
            else:
                grade = UNCERTAIN if self.standards[i].vital else GOOD
                scan.unproven, bits = True, bits | fault_bit
            blame(scan, grade, bits, -1, NO_FAULT)
            if now.onset > oldest:  # the first is the cause of any others
                oldest, first = now.onset, i
        if first >= 0:
            blame(scan, UNCERTAIN if scan.grade != GOOD else GOOD, INSTRUMENT_SUSPECT, self.standards[first].place, self.standings[first].verdict - 1)
