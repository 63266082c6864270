# An absorber's transfer units (model/absorber.py has the equation), corrected from the outlet's analyser by an
# extended Kalman filter. A set of pumps is a bit for each.

cdef enum:  # the filter's states
    NTU_SLOW, NTU_FAST, NTU_LEVEL, NTU_POWER, NTU_PH_SLOPE, NTU_PH_BEND, NTU_SHARES

cdef double SLOW_DRIFT_S = 2 * 86400, FAST_DRIFT_S = 900  # nozzles and liquor; all that the inputs miss
cdef double SHARE_WEAR = 0.02, SHARE_WEAR_S = 7 * 86400  # one pump's share wanders by this much in that time
cdef double INDEPENDENT_READINGS_S = 30  # sooner, an analyser's noise has not changed
cdef double UPSET_DEVIATIONS = 4
cdef double BELIEVED_DRIFTS = 3  # a tower that seems better than in training by more may have a low analyser
cdef double CONDITIONS_DOUBT = 0.005, CHANGED_CONDITIONS_DOUBT = 0.12  # of ln NTU; and of what a supposed change adds
cdef double PH_REACH = 0.05  # beyond the history's


cdef struct Sensed:
    float reading, shown_inlet, shown_conditions, shown_ph, inlet, conditions, ph


cdef struct Settled:
    double value, lower, upper


cdef struct Lessons:
    int running  # -1 while a pump's tag is unread
    int last_shown  # the set that ran at the last correction; -1 before the first
    int pumps, counts  # a bit for each pump whose switch has been seen, and for each number of them that has run
    int64_t steady_scans


cdef inline int count_of(int pumps) noexcept nogil:
    return (pumps & 1) + count_of(pumps >> 1) if pumps > 0 else 0


cdef double log_units(const double* state, int count, int running, double ph, double* slopes) noexcept nogil:
    """ln NTU less the conditions, with its slope in each state. `ph` is counted from its centre."""
    cdef double spray = 1e-9, total = 0
    cdef int i
    for i in range(count):
        slopes[NTU_SHARES + i] = exp(state[NTU_SHARES + i]) if running >> i & 1 else 0
        spray += slopes[NTU_SHARES + i]
    for i in range(count):
        slopes[NTU_SHARES + i] *= state[NTU_POWER] / spray
    slopes[NTU_SLOW] = slopes[NTU_FAST] = slopes[NTU_LEVEL] = 1
    slopes[NTU_POWER], slopes[NTU_PH_SLOPE], slopes[NTU_PH_BEND] = log(spray), ph, ph * ph
    for i in range(NTU_SHARES):
        total += slopes[i] * state[i]
    return total


def tower_units(terms, const int64_t[::1] running, const double[::1] ph):
    """For the trainer: `log_units` of many rows with no drift, and its slope in each of the terms."""
    cdef double[::1] state = np.concatenate([np.zeros(NTU_LEVEL), terms])
    if running.shape[0] != ph.shape[0] or not NTU_SHARES < state.shape[0] <= NTU_SHARES + MAX_REAGENTS:
        raise ValueError("the rows do not fit the terms")
    values, slopes = np.empty(ph.shape[0]), np.empty((ph.shape[0], state.shape[0]))
    cdef double[::1] value = values
    cdef double[:, ::1] slope = slopes
    cdef Py_ssize_t row
    for row in range(ph.shape[0]):
        value[row] = log_units(&state[0], state.shape[0] - NTU_SHARES, running[row], ph[row], &slope[row, 0])
    return values, slopes[:, NTU_LEVEL:]


@cython.final
cdef class Tower:
    cdef readonly bytearray memory
    cdef Kalman kalman
    cdef double trained[NTU_SHARES + MAX_REAGENTS]  # the state at the start
    cdef Lessons* lessons
    cdef int count
    cdef int64_t settling
    cdef double period_s, offset, ph_centre, least_ph, most_ph, slow_drift, fast_drift, misfit, noise_variance, cushion

    def __init__(self, absorber, double period_s):
        tower = absorber.tower
        self.count, self.period_s, self.settling = len(absorber.pumps), period_s, tower.settling_scans
        self.offset, self.ph_centre, self.cushion = tower.offset, tower.ph_centre, tower.cushion
        self.slow_drift, self.fast_drift, self.misfit = tower.slow_drift, tower.fast_drift, tower.misfit
        self.noise_variance = tower.noise ** 2 * fmax(INDEPENDENT_READINGS_S / period_s, 1)
        cdef int size = NTU_SHARES + self.count, i, j
        self.memory = bytearray(sizeof(Lessons) + kalman_bytes(size))
        self.lessons = <Lessons*>address(self.memory)
        self.kalman = kalman_at(<char*>(self.lessons + 1), size)
        for i in range(NTU_LEVEL, size):
            self.kalman.state[i] = self.trained[i] = tower.terms[i - NTU_LEVEL]
            for j in range(NTU_LEVEL, size):
                self.kalman.covariance[i * size + j] = tower.covariance[i - NTU_LEVEL][j - NTU_LEVEL]
        self.lessons.pumps = sum([1 << place for place, pump in enumerate(absorber.pumps) if pump.switches])
        self.lessons.counts = sum({1 << count for count in tower.counts})
        self.least_ph, self.most_ph = tower.ph_seen
        self.start_afresh()

    cdef void start_afresh(self) noexcept nogil:
        """What the switches have taught of each pump stays."""
        set_state(&self.kalman, NTU_SLOW, 0, self.slow_drift)
        set_state(&self.kalman, NTU_FAST, 0, self.fast_drift)
        self.lessons.running = self.lessons.last_shown = -1

    cdef inline double drift(self) noexcept nogil:
        return self.kalman.state[NTU_SLOW] + self.kalman.state[NTU_FAST]

    cdef inline double units_of(self, int pumps, double ph, double* slopes) noexcept nogil:
        """`log_units`, with the slopes of the trained state. Slopes that followed the estimate would seem to tell
        apart two pumps that have always run together (first-estimates Jacobians)."""
        cdef double units = log_units(self.kalman.state, self.count, pumps, ph - self.ph_centre, slopes)
        log_units(self.trained, self.count, pumps, ph - self.ph_centre, slopes)
        return units

    cdef inline double variance_along(self, const double* slopes) noexcept nogil:
        cdef double variance = 0
        cdef int size = self.kalman.size, i, j
        for i in range(size):
            for j in range(size if slopes[i] else 0):
                variance += slopes[i] * slopes[j] * self.kalman.covariance[i * size + j]
        return variance

    cdef void learn(self, const Sensed* sensed, int running, bint believed) noexcept nogil:
        """The model is static, so the readings of a switch's transient are skipped."""
        cdef Lessons* lessons = self.lessons
        cdef int i
        fade(&self.kalman, NTU_SLOW, self.slow_drift, self.period_s / SLOW_DRIFT_S)
        fade(&self.kalman, NTU_FAST, self.fast_drift, self.period_s / FAST_DRIFT_S)
        for i in range(self.count):
            variance_of(&self.kalman, NTU_SHARES + i)[0] += SHARE_WEAR * SHARE_WEAR * self.period_s / SHARE_WEAR_S
        if running >= 0 and running != lessons.running:
            if lessons.running >= 0:
                variance_of(&self.kalman, NTU_SLOW)[0] += self.misfit * self.misfit * count_of(running ^ lessons.running)
            lessons.running, lessons.steady_scans = running, 0
        lessons.steady_scans += 1
        if believed and running > 0 and lessons.steady_scans > self.settling:
            self.take_reading(sensed, running)

    cdef inline void take_reading(self, const Sensed* sensed, int running) noexcept nogil:
        cdef Lessons* lessons = self.lessons
        cdef double slopes[NTU_SHARES + MAX_REAGENTS]
        cdef double units = exp(sensed.shown_conditions + self.units_of(running, sensed.shown_ph, slopes))
        cdef double passed = sensed.shown_inlet * exp(-units), expected = passed + self.offset + self.cushion
        cdef double slope = -units * passed / expected  # of the logarithm of that, in ln NTU
        cdef double miss = log((sensed.reading + self.cushion) / expected), spread
        cdef int i
        if not isfinite(miss) or not slope < 0:
            return
        # A miss that no drift explains is an upset of the whole tower, and must not be laid to the pumps.
        spread = slope * slope * self.variance_along(slopes) + self.noise_variance
        variance_of(&self.kalman, NTU_SLOW)[0] += between(((miss / UPSET_DEVIATIONS) ** 2 - spread) / (slope * slope), 0, 0.01)
        for i in range(self.kalman.size):
            slopes[i] *= slope
        slopes[NTU_PH_SLOPE] = slopes[NTU_PH_BEND] = 0  # under a steady set point, they would learn the probe's noise
        correct(&self.kalman, slopes, miss, self.noise_variance)
        lessons.pumps |= running ^ lessons.last_shown if lessons.last_shown >= 0 else 0
        lessons.counts |= 1 << count_of(running)
        lessons.last_shown = running

    cdef Settled settle(self, const Sensed* sensed, int pumps, double ph, double more_doubt) noexcept nogil:
        """Where the outlet would settle with these pumps at this pH, and its 90% interval."""
        cdef double slopes[NTU_SHARES + MAX_REAGENTS]
        cdef double units = sensed.conditions + self.units_of(pumps, ph, slopes)
        more_doubt = hypot(more_doubt, CHANGED_CONDITIONS_DOUBT * self.trained[NTU_PH_SLOPE] * (ph - sensed.ph))
        cdef double doubt = NINETY_PERCENT * sqrt(
            self.variance_along(slopes) + CONDITIONS_DOUBT * CONDITIONS_DOUBT + more_doubt * more_doubt
            + self.misfit * self.misfit * count_of(pumps ^ max(self.lessons.running, 0))
        )
        cdef double unbelieved = fmax(self.drift() - BELIEVED_DRIFTS * hypot(self.slow_drift, self.fast_drift), 0)
        return Settled(
            self.outlet(sensed, units), self.outlet(sensed, units + doubt), self.outlet(sensed, units - doubt - unbelieved)
        )

    cdef inline double outlet(self, const Sensed* sensed, double units) noexcept nogil:
        cdef double outlet = self.offset + sensed.inlet * exp(-exp(units))
        return 0 if outlet < 0 else outlet

    cdef inline bint has_seen(self, int pumps, double ph) noexcept nogil:
        """Whether the history, or the running since, has shown what such a change does. `ph` is NaN for none."""
        cdef Lessons* lessons = self.lessons
        cdef int shown = lessons.running if lessons.last_shown < 0 else lessons.last_shown
        return (
            not (pumps ^ shown) & ~lessons.pumps
            and lessons.counts >> count_of(pumps) & 1 and not (ph < self.least_ph - PH_REACH or ph > self.most_ph + PH_REACH)
        )
