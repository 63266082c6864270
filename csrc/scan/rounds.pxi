# An analyser that scans several probes in turn. Its round is found from the steps that recur (by the difference
# function of YIN: de Cheveigne and Kawahara, 2002), and its distance from its witness is averaged over one round.
# So the probes' pattern goes, and nothing that the witness foresees is delayed.

cdef double LONGEST_ROUND_S = 1200
cdef int SHORTEST_ROUND = 6, LONGEST_ROUND = 2000  # scans
cdef double STEP_STRAYS = 0.5  # a smaller step is no sign of a round
cdef double SUDDEN = 5  # times the move in the scan before it; the plant's own swings build up
cdef double SHOWN = 0.65  # of a step, within two scans, through an analyser's lag
cdef double LEAST_STEPS = 12
cdef double STEP_MEMORY = 4  # of the steps, in longest rounds
cdef double RECURS = 0.53, NO_LONGER_RECURS = 0.78  # the mean mismatch of a step with the one a round before
cdef double STOPPED_WAITS = 2, WAIT_KEPT = 0.9, LAPSED_ROUNDS = 1.5
cdef double PLAIN_STRAYS = 2.5  # a pattern that reaches so far cannot pass unseen
cdef double CLEARLY_BETTER = 0.85  # a longer round must be, since every multiple of a round recurs too


cdef struct Round:
    double witness  # its moves, summed
    double last, earlier, earliest  # readings
    double steps  # how many lately
    int64_t now, since_step
    int64_t length  # 0 unless it scans
    int64_t known_for, absent  # scans
    double wait  # the longest of late from one step to the next
    double low, high  # the readings since the last step has settled
    int64_t stood  # whether its round has ended on a reading that has not moved since


@cython.final
cdef class Scanner:
    cdef readonly bytearray memory
    cdef Round* round
    cdef double* distances  # a ring
    cdef double* mismatches  # by lag, summed over `steps`
    cdef int longest, mask
    cdef double stray  # in one scan, in health

    def __init__(self, double period_s, double stray):
        self.longest, self.stray = int(min(LONGEST_ROUND_S / period_s, LONGEST_ROUND)), stray
        self.mask = (1 << (<object>(4 * self.longest + 2)).bit_length()) - 1
        self.memory = bytearray(sizeof(Round) + (self.mask + 1 + self.longest + 1) * sizeof(double))
        self.round = <Round*>address(self.memory)
        self.distances = <double*>(self.round + 1)
        self.mismatches = self.distances + self.mask + 1

    def survey(self, const float[::1] readings):
        """For a history: by lag, the mean mismatch of all its steps; 1 at a lag that cannot be a round."""
        mismatches = np.zeros(self.longest + 1)
        cdef double[::1] total = mismatches
        cdef Py_ssize_t row, lag, steps = 0
        with nogil:
            for row in range(readings.shape[0]):
                if self.take(readings[row]):
                    steps += 1
                    for lag in range(self.longest + 1):
                        total[lag] += self.mismatch_at(lag)
        mismatches /= max(steps, 1)
        turned = np.maximum.accumulate(mismatches) > NO_LONGER_RECURS
        turned[:SHORTEST_ROUND] = False
        return np.where(turned & (steps >= LEAST_STEPS), mismatches, 1)

    cdef inline double* distance(self, int64_t ago) noexcept nogil:
        return &self.distances[(self.round.now - ago) & self.mask]

    cdef inline double step_at(self, int64_t ago) noexcept nogil:
        """Over two scans, since a round need not be a whole number of them."""
        return self.distance(ago)[0] - self.distance(ago + 2)[0]

    cdef inline void follow(self, double move) noexcept nogil:
        """After each scan, by its witness's."""
        self.round.witness += move

    cdef inline double mismatch_at(self, int64_t lag) noexcept nogil:
        """Of the newest step with the one so many scans before: 0 if they are alike, and at most 1."""
        return fmin(fabs(1 - self.step_at(lag) / self.step_at(0)), 1)

    cdef inline bint take(self, float x) noexcept nogil:
        """Gives whether the reading has made a sudden step, as from one probe to the next."""
        cdef Round* round = self.round
        cdef double step, before
        round.now += 1
        if isnan(x):
            self.distance(0)[0] = self.distance(max(round.length, 1))[0]
            round.absent += 1
            return False
        self.distance(0)[0] = self.distance(1)[0] if x == round.last else x - round.witness
        if round.absent == 1:  # a step is withheld as a spike in some rounds, and not in others
            self.distance(1)[0] = self.distance(0)[0]
            round.last, round.earlier, round.earliest = x, round.last, round.earlier
        round.since_step, round.absent = round.since_step + 1, 0
        step, before = fmin(fabs(self.step_at(0)), fabs(x - round.earlier)), fabs(round.earlier - round.earliest)
        round.last, round.earlier, round.earliest = x, round.last, round.earlier
        return step > fmax(STEP_STRAYS * self.stray, SUDDEN * before)

    cdef inline float whole(self, float x, bint usable) noexcept nogil:
        """The reading as if it were of the whole duct."""
        cdef Round* round = self.round
        if self.take(x) and usable:
            self.look_for_round()
        if isnan(x):
            return x
        if round.since_step <= round.wait / 2:
            round.low = round.high = x
        round.low, round.high = fmin(round.low, x), fmax(round.high, x)
        if round.since_step <= fmax(STOPPED_WAITS * round.wait, round.length) or round.high - round.low >= self.stray:
            round.stood = False
        elif round.length:
            round.stood = self.reach() > PLAIN_STRAYS * self.stray
        if round.stood or round.length and round.since_step > LAPSED_ROUNDS * round.length:
            round.length, round.steps = 0, 0
            memset(self.mismatches, 0, (self.longest + 1) * sizeof(double))
        round.known_for = round.known_for + 1 if round.length else 0
        return round.witness + self.mean_distance() if round.length else x

    cdef void look_for_round(self) noexcept nogil:
        cdef Round* round = self.round
        cdef double kept = exp(-round.since_step / (STEP_MEMORY * self.longest))
        cdef double mismatch, best = NO_LONGER_RECURS if round.length else RECURS
        cdef bint turned = False  # a slow move resembles itself at every short lag
        cdef int lag
        round.wait = fmax(fmin(round.since_step, self.longest / 2.0), WAIT_KEPT * round.wait)
        round.steps, round.since_step, round.length = kept * round.steps + 1, 0, 0
        for lag in range(1, self.longest + 1):
            self.mismatches[lag] = kept * self.mismatches[lag] + self.mismatch_at(lag)
            mismatch = self.mismatches[lag] / round.steps
            turned |= mismatch > NO_LONGER_RECURS
            if turned and mismatch < best and lag >= SHORTEST_ROUND and round.steps >= LEAST_STEPS:
                best, round.length = CLEARLY_BETTER * mismatch, lag

    cdef double reach(self) noexcept nogil:
        """How far a probe may read from the mean, by the largest step that has recurred in the last two rounds."""
        cdef int64_t ago, length = self.round.length
        cdef double most = 0, step, before
        for ago in range(2 * length):
            step, before = self.step_at(ago), self.step_at(ago + length)
            most = fmax(most, fmax(fmin(step, before), -fmax(step, before)))
        return most / SHOWN + self.stray

    cdef bint was_reached(self, double distance, int64_t before) noexcept nogil:
        """By some probe in the two rounds up to so many scans before; half a round can pass for a whole."""
        cdef double low = INFINITY, high = -INFINITY
        cdef int64_t ago
        for ago in range(before + 1, before + 2 * self.round.length + 1):
            low, high = fmin(low, self.distance(ago)[0]), fmax(high, self.distance(ago)[0])
        return low - self.stray <= distance <= high + self.stray

    cdef double mean_distance(self) noexcept nogil:
        """A change beyond the pattern, of the plant or by a fault, is passed on at once."""
        cdef int64_t ago, length = self.round.length
        cdef double now = self.distance(0)[0], change = now - self.distance(length)[0], mean = 0, reach = self.reach()
        for ago in range(1, length + 1):
            mean += self.distance(ago)[0] / length
        cdef int64_t earlier = min(self.round.known_for, 2 * length)  # so that one upset cannot widen the pattern
        if fabs(now - mean) <= reach and self.was_reached(now, 0) and self.was_reached(now, earlier):
            return mean + change / length
        for ago in range(1, self.mask + 1):
            self.distance(ago)[0] += change
        return between(mean + change, now - reach, now + reach)
