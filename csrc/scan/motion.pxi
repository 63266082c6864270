# How one reading moves, whatever the others do: whether by more than its noise, and whether faster than a plant can.

cdef double STILL_VARIANCE = 2.5, MOVED = 30  # the reference and the threshold of Page's CUSUM for movement
cdef double AT_ONCE = 0.3  # the most that a reading moves beside a step, as a share of it
cdef double THROUGH_ONE_LAG = 0.75  # or after it, as test gas comes through an analyser's own lag
cdef double TEST_GAS_SHARE = 0.2  # of the reading, which it then changes in the first scan


cdef struct Motion:
    Noise noise
    double smooth, anchor, cusum
    double still  # ticks of nothing but noise; a move halves it, since noise fakes one now and then
    int64_t count  # of the readings in `anchor`
    int64_t unseen  # scans from the last real reading but one
    int64_t absent
    float raw
    float steps[3]  # the newest first, with spikes


cdef inline void track_motion(Motion* now, float raw, double x, const double* rates, double ticks) noexcept nogil:
    """`x` is NaN unless the reading is real, and a scan lasts `ticks`."""
    cdef double rate = rates[<int>QUICK_MEAN], away
    now.steps[2], now.steps[1], now.steps[0], now.raw = now.steps[1], now.steps[0], raw - now.raw, raw
    now.absent += 1
    if isnan(x):
        now.noise.last = NAN
        return
    now.unseen, now.absent = max(now.absent, now.unseen - 1), 0
    measure_noise(&now.noise, x, rates[<int>MEANS])
    if not now.count:
        now.smooth = now.anchor = x
    now.smooth += rate * (x - now.smooth)
    away = (now.smooth - now.anchor) / (now.noise.deviation + 1e-30)
    now.cusum = fmax(now.cusum + ticks * (away * away * (2 - rate) / rate - STILL_VARIANCE), 0)
    if now.cusum > MOVED:
        now.anchor, now.cusum, now.count, now.still = now.smooth, 0, 0, now.still / 2
    now.count += 1
    now.still += ticks
    now.anchor += (x - now.anchor) / (now.count + 1)


cdef inline double abrupt_step(const Motion* now, bint analyser) noexcept nogil:
    """The step of the scan before, if it began at full pace; else 0. A plant's response builds up through several
    lags. A reading that had stood exactly still may only be slow, and one that was absent was not seen to step."""
    cdef double step = now.steps[1], then = now.steps[0] / step
    cdef bint flushed = analyser and fabs(step) > TEST_GAS_SHARE * fabs(now.raw - now.steps[0] - step)
    if now.steps[2] and fabs(now.steps[2] / step) < AT_ONCE and now.unseen <= 2:
        return step if -AT_ONCE < then < (THROUGH_ONE_LAG if flushed else AT_ONCE) else 0
    return 0
