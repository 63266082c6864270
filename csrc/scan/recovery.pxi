# When a suspect is trusted again. Its witness runs on from the onset, so the innovation is the whole miss.

cdef double AGREEMENT = 0.45  # of the fault's size
cdef double LOWEST_LEVEL = 0.3  # of that at the verdict, down to which the fault's size is scaled
cdef double KEPT_GROWING = 1.5  # times the surprise at the verdict
cdef int VOUCHING_PATIENCES = 5  # for a fault to show in full in `apart`
cdef int LATE_PATIENCES = 8  # a witness that was only slow has caught up by then
cdef double FAR_APART = 2, LATE_APART = 1.25  # later its own witness may have wandered to it


cdef inline void track_miss(const Instrument* it, double x, double miss, double most) noexcept nogil:
    cdef Standing* now = it.now
    cdef bint leapt = fabs(miss - now.miss) > most
    if it.analyser and not now.across_gap and now.onset < it.patience and miss / now.size > 1:
        now.size = miss  # it is still coming through the analyser's lag
    if leapt:
        now.jumped_back = fabs(miss) < fabs(now.miss) / 2 and (x - now.last) / (miss - now.miss) > ABRUPT
    now.across_gap &= not leapt and now.onset < LATE_PATIENCES * it.patience
    now.miss = miss if leapt else now.miss + SMOOTHING * (miss - now.miss)


cdef inline bint agrees(const Instrument* it, double x, double miss, double lenience) noexcept nogil:
    cdef Standing* now = it.now
    # A wrong scale shows less at a lower level.
    cdef double size = fabs(now.size) * between(fabs(it.expected.reading / now.level), LOWEST_LEVEL, 1)
    cdef double most = fmax(AGREEMENT * size, stray(it, 1) * it.analyser), apart = fabs(it.expected.apart)
    cdef bint late = now.settled and now.onset >= LATE_PATIENCES * it.patience
    if now.verdict == DRIFT + 1:
        return fabs(it.expected.drift) < 0.5
    if now.verdict == JUMP + 1 and not now.size:  # taken over, so its witness has started from the fault
        return apart < 1
    track_miss(it, x, miss, most)
    if now.across_gap and now.miss / now.size > KEPT_GROWING:  # it began unseen, and has the plant's dynamics
        now.agreed = 2 * it.patience
        return True
    if now.verdict == STUCK + 1:
        if now.moves >= MOVES_OF_A_SOUND_READING:
            return True
        if not it.jumps:  # its witness was the advice, which has ceased
            return False
        most = fmax(most, lenience * stray(it, now.onset))
    elif apart < 1 and now.onset > VOUCHING_PATIENCES * it.patience:
        return True
    elif now.jumped_back:
        most = between(lenience * stray(it, now.onset), most, 2 * most)
    elif apart > (LATE_APART if late else FAR_APART):
        return False
    elif late and (x - now.level) / now.size > fmax(0.5, 2 * stray(it, 1) / fabs(now.size)):
        return False  # it has not come back: the plant, or the witness, has wandered to it
    elif late and size < fabs(now.size) / 2:
        return False  # so far down, a wrong scale cannot be told from the witness's error
    return fabs(now.miss) < most and now.moves >= MOVES_OF_A_LIVE_READING


cdef inline bint has_agreed_enough(const Instrument* it) noexcept nogil:
    """Test gas may happen to agree, but it is flat: so an analyser must still move once it has arrived."""
    if it.now.verdict == JUMP + 1 and it.analyser:
        return it.now.agreed >= 2 * it.patience and it.now.count == 1
    return it.now.agreed >= it.patience


cdef inline double remainder_of(const Standing* now, int64_t ago) noexcept nogil:
    """An input comes back gradually, since the estimator has learnt to live with its stand-in's error."""
    return -now.eased * between(1 - (now.cleared - ago) / <double>RETURN_SCANS, 0, 1) if now.cleared >= 0 else 0
