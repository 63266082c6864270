# All residuals and hypotheses of one sensor: what the evidence says of each instrument in this scan.

cdef double LEAST_REST_TICKS = 24
cdef double STILL_PACE = 0.1  # of its witness's
cdef double RECOVERED = 0.4  # an error of which less than this share is left has gone
cdef double UNEXPLAINED_SHARE = 0.15  # of a large departure's score, since no signature is exact
cdef double NEAR_DEVIATIONS = 3
cdef double STILLNESS_SCORE = 3 * MARGIN  # one pays for its free residual, and two put it clear of any rival
cdef double TRAINED_MISFIT = 0.5  # a healthy mean square is under it, since training widens each deviation for its tail
cdef int ABRUPT_SCALES = 2


# By row and instrument. By scale too: `departures`, the variances that are `allowed` them, and the witnesses' `moves`.
Survey = namedtuple("Survey", "residuals departures allowed moves swings noise_swings stills scores")


cdef struct Standard:  # an instrument's role and its healthy statistics: see fluesense.model.validation.Witness
    int place
    double median, usual, residual_noise, threshold, least, rest
    bint analyser, jumps, vital, outlet
    Band band


cdef struct Contest:  # the outcome of one test of all hypotheses
    int scale  # on which the best instrument scores most
    int best  # that instrument, or -1 if none reaches its threshold
    bint plant  # a change of the plant explains it about as well
    bint abrupt  # an outlet has stepped
    Explanation by[MAX_INSTRUMENTS]
    bint contends[MAX_INSTRUMENTS]
    bint stuck[MAX_INSTRUMENTS]
    int contenders


@cython.final
cdef class Bank:
    cdef readonly bytearray memory
    cdef bytearray table
    cdef const double[:, ::1] signatures, changes, model_errors
    cdef const double[:, :, ::1] covariances
    cdef Witness* witnesses
    cdef Standard* standards
    cdef Residual* residuals
    cdef Motion* motions
    cdef double rates[MEANS + 1]
    cdef double ticks  # in one scan
    cdef int count, scales, change_count

    def __init__(self, validation, names, double period_s):
        witnesses = validation.witnesses
        self.count, self.scales, self.change_count = len(witnesses), len(validation.covariances), len(validation.changes)
        self.signatures = np.array([each.signature for each in witnesses], float)
        self.changes = np.array([*validation.changes, [0] * self.count], float)
        self.covariances, self.ticks = np.array(validation.covariances, float), fmin(period_s / TICK_S, 1)
        self.model_errors = np.array(validation.model_errors, float)
        self.table = bytearray(self.count * (sizeof(Witness) + sizeof(Standard)))
        self.memory = bytearray(self.count * (sizeof(Residual) + sizeof(Motion)))
        self.witnesses, self.residuals = <Witness*>address(self.table), <Residual*>address(self.memory)
        self.standards, self.motions = <Standard*>(self.witnesses + self.count), <Motion*>(self.residuals + self.count)
        cdef int i
        for i in range(MEANS):
            self.rates[i] = 1 - exp(-self.ticks / MEAN_TICKS[i]) if i else self.ticks
        self.rates[<int>MEANS] = self.ticks / NOISE_TICKS
        for i, each in enumerate(witnesses):
            self.witnesses[i].form, self.witnesses[i].effect = WITNESS_FORMS.index(each.form), each.effect
            if each.reactor:
                self.witnesses[i].reactor = each.reactor.model_dump()
            self.standards[i] = Standard(
                names.index(each.tag), each.median, each.usual, each.residual_noise, each.threshold, each.least or 0,
                each.rest_ticks or INFINITY, each.analyser, each.jumps, each.vital, each.outlet,
                band_of(&QUICK_BAND_TICKS[0] if each.outlet and each.quiet else &BAND_TICKS[0], each.quiet, self.ticks),
            )
            self.residuals[i].level, self.residuals[i].stored, self.motions[i].raw = each.usual, NAN, NAN
            self.residuals[i].noise, self.motions[i].noise = Noise(each.residual_noise, NAN, NAN), Noise(each.noise, NAN, NAN)

    cdef inline void track(self, int i, float raw, double x, const Expected* said) noexcept nogil:
        cdef const Standard* standard = &self.standards[i]
        track_motion(&self.motions[i], &standard.band, raw, isfinite(x + raw), x / standard.median if standard.analyser else 1, self.ticks)
        track_residual(&self.witnesses[i], &self.residuals[i], x, said, self.rates)

    cdef inline void start_afresh(self, int i) noexcept nogil:
        self.residuals[i].count, self.residuals[i].present = 0, False

    cdef inline double allowance(self, int i, int scale, double misfit) noexcept nogil:
        """A variance, for what its witness has moved and for more noise than in training."""
        cdef const Residual* now = &self.residuals[i]
        cdef double noise = fmax(now.noise.deviation ** 2 - self.standards[i].residual_noise ** 2, 0)
        cdef double share = self.model_errors[scale, i] * (1 if self.seems_still(i) else sqrt(misfit))  # no misfit explains stillness
        return (share * departure(now.witness_means, scale)) ** 2 + 2 * misfit * noise * self.rates[scale]

    cdef inline double more_variance(self, int i, int scale) noexcept nogil:
        """Than training's. A witness that has lately fitted worse than it did then proves less, on every scale."""
        cdef double misfit = fmax(self.residuals[i].misfit / TRAINED_MISFIT, 1)
        return (misfit - 1) * self.covariances[scale, i, i] + self.allowance(i, scale, misfit)

    cdef inline void learn_misfit(self, int i) noexcept nogil:
        """On a quick scale, without alarms, and through two lags, so that a fault cannot excuse itself."""
        cdef Residual* now = &self.residuals[i]
        cdef int scale = min(1, self.scales - 1)
        cdef double variance = self.covariances[scale, i, i] * fmax(now.scale, 1) ** 2 + self.allowance(i, scale, 1)
        cdef double square = departure(now.means, scale) ** 2 / variance
        if now.present and square < ALARM_DEVIATIONS**2:
            now.watched += 1
            now.recent_misfit += fmax(self.rates[MEANS - 3], 1.0 / now.watched) * (square - now.recent_misfit)
            now.misfit += fmax(self.rates[MEANS - 1], 1.0 / now.watched) * (now.recent_misfit - now.misfit)

    cdef inline double quick_deviations(self, int i) noexcept nogil:
        """Its own residual's departure on the quickest scale."""
        cdef const Residual* now = &self.residuals[i]
        if not now.present:
            return 0
        return departure(now.means, 0) / sqrt(self.covariances[0, i, i] * fmax(now.scale, 1) ** 2 + self.more_variance(i, 0))

    cdef inline double jump(self, int i, double largest, bint is_slow) noexcept nogil:
        """Its step, if that exceeds the `largest` of a healthy reading, and its witness, if it has one now, stayed; else 0."""
        cdef double step = abrupt_step(&self.motions[i], self.standards[i].analyser, is_slow) or self.unseen_step(i)
        if not self.standards[i].jumps or not fabs(step) > largest or self.motions[i].absent:
            return 0
        return step if not self.residuals[i].present or departure(self.residuals[i].means, 0) / step > RECOVERED else 0

    cdef inline double unseen_step(self, int i) noexcept nogil:
        """One of an inlet analyser, once the next reading has confirmed it. Its pace is unknown, so it must be gross,
        as no change of coal is. An outlet may truly step in a purge, whatever its witness says."""
        cdef const Motion* now = &self.motions[i]
        if self.standards[i].outlet or not self.standards[i].analyser or not hid_its_pace(now):
            return 0
        cdef double error = departure(self.residuals[i].means, 0), step = error + departure(self.residuals[i].witness_means, 0)
        cdef bint gross = fabs(error) > GROSS_SHARE * (now.last - step) and fabs(self.quick_deviations(i)) > ALARM_DEVIATIONS
        return step if gross and fabs(now.steps[0] / step) < AT_ONCE else 0

    cdef inline bint stood_through(self, int i, int scale, double size) noexcept nogil:
        """Its witness went on without it. A flow is always moved about, so that its stillness is enough."""
        cdef const Residual* now = &self.residuals[i]
        cdef double own = departure(now.means, scale) + departure(now.witness_means, scale)
        return now.present and self.seems_still(i) and (self.is_meter(i) or fabs(own) < fabs(size) / 2)

    cdef inline bint is_meter(self, int i) noexcept nogil:
        return self.standards[i].vital and not self.standards[i].analyser

    cdef inline bint seems_still(self, int i) noexcept nogil:
        """An analyser has swings of its own to go by. Any other instrument moves only as its witness does."""
        if self.standards[i].analyser:
            return self.motions[i].still > self.standards[i].rest / 2
        return self.motions[i].still > (0 if self.is_outpaced(i, STILL_PACE) else LEAST_REST_TICKS)

    cdef inline bint is_outpaced(self, int i, double share) noexcept nogil:
        return self.residuals[i].own_pace < share * self.residuals[i].witness_pace

    cdef inline double longest_rest(self, int i) noexcept nogil:
        return self.standards[i].rest if isfinite(self.standards[i].rest) else 2 * LEAST_REST_TICKS

    cdef inline bint is_lively(self, int i) noexcept nogil:
        return self.motions[i].still < self.longest_rest(i) / 3

    cdef inline double effect(self, int suspect, int i) noexcept nogil:
        """Of a suspect's error on a residual. The estimate does without a suspect."""
        return self.signatures[suspect, i] if i == suspect or self.witnesses[i].form != CHANGE else 0

    cdef double whitened(self, Whitening* white, int scale, const bint* suspect, double* departures) noexcept nogil:
        """Fills in the departures on that scale, without what the suspects explain. Gives the score of them all."""
        cdef double scales[MAX_INSTRUMENTS]
        cdef double more[MAX_INSTRUMENTS]
        cdef double found[MAX_INSTRUMENTS]
        cdef double direction[MAX_INSTRUMENTS]
        cdef int i, other
        for i in range(self.count):
            scales[i] = self.residuals[i].scale if self.residuals[i].present else NAN
            more[i], found[i] = self.more_variance(i, scale), departure(self.residuals[i].means, scale)
        for i in range(self.count):
            for other in range(self.count if suspect[i] else 0):
                if self.effect(i, other) and scale < ABRUPT_SCALES:  # a signature holds only once an error has settled
                    scales[other] = NAN
                more[other] += (MOST_MODEL_ERROR * self.effect(i, other) * found[i]) ** 2 if self.residuals[i].present else 0
        begin_whitening(white, &self.covariances[scale, 0, 0], scales, more, self.count)
        for i in range(self.count):
            if suspect[i]:
                for other in range(self.count):
                    direction[other] = self.effect(i, other)
                account_for(white, direction)
        return whiten(white, found, departures) / 2

    cdef inline bint is_spoilt(self, int residual, const bint* failed) noexcept nogil:
        cdef int i
        for i in range(self.count):
            if failed[i] and self.effect(i, residual):
                return True
        return False

    cdef Explanation explain_by(
        self, int i, Whitening* white, int scale, const double* departures, const bint* suspect, bint* stuck
    ) noexcept nogil:
        """A loop that acts on a stuck reading moves the plant, so its own residual then tells nothing of the
        error's size."""
        cdef Explanation found = explain(white, &self.signatures[i, 0], departures)
        cdef double own[MAX_INSTRUMENTS]
        cdef double score, by_others
        cdef int known = white.known
        stuck[0] = self.stood_through(i, scale, departure(self.residuals[i].means, scale)) and not self.is_spoilt(i, suspect)
        if stuck[0]:
            memset(own, 0, self.count * sizeof(double))
            own[i] = 1
            score = explain(white, own, departures).score - MARGIN
            account_for(white, own)
            by_others = explain(white, &self.signatures[i, 0], departures).score
            found.score, white.known = fmax(found.score, score + by_others), known
            # Its supply may hold a flow still, so a meter is stuck only if its witness and the outlet both moved.
            stuck[0] = not self.is_meter(i) or self.is_outpaced(i, 0.5) and by_others > ALARM_SCORE
            # Stillness is evidence of its own, and enough for an alarm once it has lasted for the longest rest.
            found.score += ALARM_SCORE * fmin(self.motions[i].still / self.standards[i].rest, 1)
        return found

    cdef inline bint is_step(self, int i, int scale, double size) noexcept nogil:
        """Of an outlet, and by enough to matter. To follow a false fall cuts the dose, so a slower one counts too."""
        return self.standards[i].outlet and fabs(size) > self.standards[i].least and scale < (ABRUPT_SCALES if size < 0 else 1)

    cdef void hold_contest(self, Contest* contest, const bint* suspect) noexcept nogil:
        """An instrument contends if it explains nearly all, and no rival does so clearly better. Once the plant is
        ruled out, one of them has failed, and lower odds suffice to say which."""
        cdef Whitening white
        cdef Explanation by[MAX_INSTRUMENTS]
        cdef bint stuck[MAX_INSTRUMENTS]
        cdef double departures[MAX_INSTRUMENTS]
        cdef double whole, most = 0, plant = 0, top = 0, left = 0
        cdef int scale, i, best
        contest.best, contest.abrupt, contest.contenders = -1, False, 0
        for scale in range(self.scales):
            whole, best = self.whitened(&white, scale, suspect, departures), -1
            for i in range(self.count if whole > ALARM_SCORE / 2 else 0):
                by[i] = Explanation(0, 0, INFINITY) if suspect[i] else self.explain_by(i, &white, scale, departures, suspect, &stuck[i])
                if by[i].score > self.standards[i].threshold:
                    contest.abrupt |= self.is_step(i, scale, by[i].size)
                    if by[i].score > most:
                        most, best = by[i].score, i
            if best >= 0:
                contest.best, contest.scale, left = best, scale, whole - most
                plant = explain_by_plant(&white, &self.changes[0, 0], self.change_count, self.count, departures)
                memcpy(contest.by, by, self.count * sizeof(Explanation))
                memcpy(contest.stuck, stuck, self.count * sizeof(bint))
        if contest.best < 0:
            return
        for i in range(self.count):
            contest.stuck[i] &= not suspect[i]
            contest.by[i].score += (STILLNESS_SCORE + UNEXPLAINED_SHARE * contest.by[i].score) * contest.stuck[i]
            if contest.by[i].score > top:
                top, contest.best = contest.by[i].score, i
        contest.plant = plant > top - MARGIN or left > ALARM_SCORE + self.count / 2.0 + UNEXPLAINED_SHARE * most
        for i in range(self.count):
            contest.contends[i] = contest.by[i].score > fmax(top, plant) - (MARGIN if contest.plant else MARGIN / 2)
            contest.contenders += contest.contends[i]

    cdef Explanation error_of(self, int i, int mean, const double* reference, int scale) noexcept nogil:
        """Its error, by how far one of the means has left the reference. An estimate that does without a suspect
        says nothing of it."""
        cdef Whitening white
        cdef double scales[MAX_INSTRUMENTS]
        cdef double more[MAX_INSTRUMENTS]
        cdef double found[MAX_INSTRUMENTS]
        cdef double departures[MAX_INSTRUMENTS]
        cdef const Residual* now
        cdef int j
        for j in range(self.count):
            now = &self.residuals[j]
            found[j], more[j] = now.means[mean] - reference[j], self.more_variance(j, scale)
            scales[j] = now.scale if now.present and isfinite(found[j]) and (j == i or self.witnesses[j].form != CHANGE) else NAN
        begin_whitening(&white, &self.covariances[scale, 0, 0], scales, more, self.count)
        whiten(&white, found, departures)
        return explain(&white, &self.signatures[i, 0], departures)

    def survey(self, const float[:, ::1] readings, const float[:, :, ::1] expected, const uint8_t[::1] running, int every):
        """For training: see Survey. Only every so many rows are scored."""
        cdef Py_ssize_t rows = readings.shape[0], row
        if (readings.shape[1], expected.shape[0], expected.shape[1], running.shape[0]) != (self.count, rows, self.count, rows) or 4 * expected.shape[2] != sizeof(Expected):
            raise ValueError("the rows do not fit the witnesses")
        wide, deep = (rows, self.count), (rows, self.scales, self.count)
        arrays = [np.full(shape, np.nan, np.float32) for shape in (wide, deep, deep, deep, wide, wide, wide, wide)]
        cdef float[:, ::1] levels = arrays[0], swings = arrays[4], noises = arrays[5], stills = arrays[6], scores = arrays[7]
        cdef float[:, :, ::1] found = arrays[1], more = arrays[2], moves = arrays[3]
        cdef Whitening white
        cdef double departures[MAX_INSTRUMENTS]
        cdef bint nobody[MAX_INSTRUMENTS]
        cdef int i, scale
        memset(nobody, 0, sizeof(nobody))
        with nogil:
            for row in range(rows):
                for i in range(self.count):
                    self.track(i, readings[row, i], readings[row, i] if running[row] else NAN, <const Expected*>&expected[row, i, 0])
                    stills[row, i] = self.motions[i].still if running[row] else NAN
                    swings[row, i] = self.motions[i].swing
                    noises[row, i] = self.standards[i].band.noise_swing * self.motions[i].noise.deviation
                    if not running[row]:
                        self.start_afresh(i)
                    for scale in range(self.scales if self.residuals[i].present else 0):
                        levels[row, i] = self.residuals[i].level
                        found[row, scale, i] = departure(self.residuals[i].means, scale) / fmax(self.residuals[i].scale, 1)
                        more[row, scale, i] = self.more_variance(i, scale)
                        moves[row, scale, i] = fabs(departure(self.residuals[i].witness_means, scale))
                for scale in range(self.scales if every and not row % every else 0):
                    self.whitened(&white, scale, nobody, departures)
                    for i in range(self.count):
                        scores[row, i] = fmax(scores[row, i], explain(&white, &self.signatures[i, 0], departures).score)
        return Survey(*arrays)
