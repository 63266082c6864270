# When one instrument becomes suspect. The innovation is its reading less what its witness expected.
# docs/equations.md has the tests.

cdef double SMOOTHING = 0.25
cdef double SMOOTHED_VARIANCE = SMOOTHING / (2 - SMOOTHING)  # of white noise with variance 1
cdef double STILL_VARIANCE = 2.5, MOVED = 30  # the reference and the threshold of Page's CUSUM for movement
cdef int MOVES_OF_A_LIVE_READING = 2, MOVES_OF_A_SOUND_READING = 5
cdef double NOISE_DEVIATIONS = 5
cdef double MODEL_ERROR = 0.25  # of what the witness moved
cdef double UNDER_WAY = 0.1  # of the stray in one scan
cdef int UNDER_WAY_SCANS = 15  # for which such a move may go on
cdef double ABRUPT = 0.3  # the most that a reading moves beside a jump, unless it is an analyser's
cdef int GAP_SCANS = 4  # a jump over more was not seen to happen
cdef double STILL_PATIENCES = 2.5
cdef double LONG_STILL = 5  # patiences, or twice that under control: an analyser may then stray half as far
cdef double MISLED_LENIENCE = 1.5
cdef int UNSTUCK_PATIENCES = 15
cdef double WILD = 4  # times the last reading
cdef int RETURN_SCANS = 120  # for an input to come back in


cdef inline double stray(const Instrument* it, double span) noexcept nogil:
    """Readings that are noisier than in training stray further."""
    cdef double excess = it.now.noise * it.now.noise - it.noise * it.noise
    return along_curve(span, it.strays, it.stray_count) + NOISE_DEVIATIONS * sqrt(2 * fmax(excess, 0))


cdef inline void watch_afresh(Standing* now, double x) noexcept nogil:
    now.smooth = now.anchor = now.last = x
    now.cusum = now.travel = now.missed = now.trend = now.unshown = now.pending = now.pending_moved = 0
    now.still = now.stood = now.count = now.age = now.pending_age = 0


cdef inline void count_scan(Standing* now, float raw) noexcept nogil:
    cdef int back
    for back in range(3, 0, -1):
        now.raw_steps[back] = now.raw_steps[back - 1]
    now.raw_steps[0], now.raw = raw - now.raw, raw
    now.age += 1
    now.onset += now.verdict != 0
    now.masked += now.masked > 0
    now.cleared += now.cleared >= 0


cdef inline void take_new_reading(const Instrument* it, double x) noexcept nogil:
    cdef Standing* now = it.now
    cdef double bend = fabs(x - now.last - now.step) / 1.95  # the mean size of white noise's, in deviations
    if now.age == 1:
        now.noise += HABIT_RATE * (fmin(bend, 3 * fmax(now.noise, it.noise)) - now.noise)
    now.step, now.last, now.age = x - now.last, x, 0


cdef inline void track_movement(const Instrument* it, double x, double innovation) noexcept nogil:
    """Whether the reading has done more than its noise explains, since it last did."""
    cdef Standing* now = it.now
    cdef double noise = fmax(now.noise, it.noise), away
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
    elif now.verdict == STUCK + 1 and now.count > LONG_STILL * it.patience:
        now.moves = 0  # hours of noise add up to a few
    now.still += 1
    now.misled -= now.misled / RETURN_SCANS
    now.count += 1
    now.anchor += (x - now.anchor) / (now.count + 1)
    if not now.verdict:
        now.travel += x - now.last - innovation
        now.missed += innovation


cdef inline void accuse(Standing* now, int kind, int64_t onset, double size) noexcept nogil:
    now.verdict, now.onset, now.miss, now.size = kind + 1, onset, size, size
    if kind != DRIFT:  # an undoing must not bring back the last fault either
        now.masked, now.cleared = max(onset, now.masked if now.cleared < 2 * CHECKPOINT_SCANS else 0), -1
    now.agreed = now.moves = now.pending_age = 0
    now.across_gap = now.jumped_back = False


cdef inline bint was_abrupt(const Standing* now) noexcept nogil:
    """One step, with no movement into it or on from it. A mill trip or a valve takes several."""
    cdef int back = 1 if fabs(now.raw_steps[1]) > fabs(now.raw_steps[2]) else 2
    cdef double step = now.raw_steps[back]
    return now.raw_steps[back - 1] / step < ABRUPT and now.raw_steps[back + 1] / step < ABRUPT


cdef inline bint came_unstuck(const Instrument* it, double x) noexcept nogil:
    """No live analyser stands still so long, so its old level is the one to doubt; unless the new is wild."""
    return it.analyser and it.now.stood > UNSTUCK_PATIENCES * it.patience and 1 / WILD < x / it.now.last < WILD


cdef inline bint test_for_jump(const Instrument* it, double x, double innovation, double lenience) noexcept nogil:
    """True if it is accused, or the next reading must decide."""
    cdef Standing* now = it.now
    cdef int64_t span = now.age + now.pending_age
    cdef double moved = x - now.last + now.pending_moved, surprise = innovation + now.pending + now.unshown
    # A reading that stayed is not to blame for its witness's leap, and one that is under way may go on.
    cdef double most = lenience * stray(it, span) + MODEL_ERROR * fabs(moved - surprise)
    most += 2 * fmax(fabs(now.trend) - UNDER_WAY * stray(it, 1), 0) * min(span, UNDER_WAY_SCANS)
    now.unshown = now.unshown + innovation if x == now.last else 0
    if it.jumps and fabs(surprise) > most and moved / surprise > 0.5:
        if not now.pending_age and came_unstuck(it, x):
            accuse(now, STUCK, now.stood, surprise)
            return True
        if not now.pending_age and not (span == 2 and now.raw_steps[1] / surprise > ABRUPT):  # unless it was withheld
            now.pending, now.pending_moved, now.pending_age = surprise, moved, span
            return True
        if it.analyser or was_abrupt(now):
            accuse(now, JUMP, span, surprise)
            now.across_gap = span > GAP_SCANS
            return True
    now.pending = now.pending_moved = now.pending_age = 0
    now.trend += SMOOTHING * (surprise / span - now.trend)
    return False


cdef inline void test_for_standing_still(const Instrument* it, double x, double lenience) noexcept nogil:
    """Above 1, `strain` says that its witness has gone on without it."""
    cdef Standing* now = it.now
    # A coarse reading may be a whole step behind.
    cdef double most = lenience * stray(it, now.still) + (fabs(now.step) if x == now.last else 0)
    if it.analyser:
        most /= 1 + (now.still / (LONG_STILL * it.patience * (1 + it.controlled))) ** 2
        most = fmax(most, MISLED_LENIENCE * fabs(now.misled))  # the plant has changed
    now.strain = fmin(fabs(now.travel), fabs(now.missed)) / most if now.still >= STILL_PATIENCES * it.patience else 0
    now.strained = now.strained + 1 if now.strain > 1 else 0
