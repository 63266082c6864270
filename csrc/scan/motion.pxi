# How one reading moves, whatever the others do: whether as a live one does, and whether faster than a plant can.

# Two lags pass what is slower than they are, and two what is quicker. An outlet's swings within a minute or so are
# too quick for any control to calm, and a plugged probe does not show them. In the other band a slow ramp counts too.
cdef double[4] QUICK_BAND_TICKS = [3, 3, 3, 6]
cdef double[4] BAND_TICKS = [3, 3, 12, INFINITY]
cdef double NOISE_SWINGS = 1.7  # a reading with no swings of its own moves if they are so many times its noise's
cdef double LIVELY_SHARE = 0.67  # of its usual reading; lower, as in an overdose, an analyser swings less
cdef int LONG_GAP = 2  # scans beyond the last gap, which is a slow analyser's pace; even a sluggish reading has then moved
cdef double AT_ONCE = 0.3  # the most that a reading moves beside a step, as a share of it
cdef double THROUGH_ONE_LAG = 0.75  # or after it, as test gas comes through an analyser's own lag
cdef double GROSS_SHARE = 0.2  # of an analyser's reading; test gas changes more than that in its first scan


cdef struct Band:
    double rates[4]
    double noise_swing  # the mean size of white noise in it, for each deviation
    double quiet  # a live reading's swings are seldom smaller for long; or 0


cdef struct Motion:
    Noise noise
    double last, swing
    double lags[4]
    double still  # about the ticks for which it has shown nothing but noise
    int64_t unseen  # scans from the last real reading but one
    int64_t absent, gap  # scans since the last real reading, and before it
    float raw
    float steps[3]  # the newest first, with spikes


cdef inline double band_pass(const Band* band, double* lags, double x) noexcept nogil:
    cdef int i
    for i in range(4):
        lags[i] += band.rates[i] * (x - lags[i])
        x = lags[i] if i < 2 else x - lags[i]
    return x


cdef Band band_of(const double* lag_ticks, double quiet, double ticks) noexcept nogil:
    cdef Band band
    cdef double[4] lags = [0, 0, 0, 0]
    cdef double energy = 0
    cdef int i
    for i in range(4):
        band.rates[i] = 1 - exp(-ticks / lag_ticks[i])
    for i in range(<int>(100 / ticks)):
        energy += band_pass(&band, lags, not i) ** 2
    band.noise_swing, band.quiet = 0.8 * sqrt(energy), quiet
    return band


cdef inline bint is_away(const Motion* now) noexcept nogil:
    """As in a purge, rather than between a slow analyser's updates."""
    return now.absent - now.gap >= LONG_GAP


cdef inline void track_motion(Motion* now, const Band* band, float raw, bint is_real, double share, double ticks) noexcept nogil:
    """By Page's CUSUM. A scan lasts `ticks`, and the reading is that `share` of the usual one."""
    cdef double noise, least, weight = between(share / LIVELY_SHARE, 0, 1)  # a reading of nothing shows nothing
    cdef int i
    now.steps[2], now.steps[1], now.steps[0], now.raw = now.steps[1], now.steps[0], raw - now.raw, raw
    now.absent += 1
    if not is_real:
        now.noise.last = now.swing = NAN
        return
    for i in range(3 if is_away(now) or not now.gap else 0):
        now.lags[i] += raw - now.last
    now.last, now.unseen, now.gap, now.absent = raw, now.absent + now.gap - 1, now.absent, 0
    measure_noise(&now.noise, raw, ticks / NOISE_TICKS)
    now.swing, noise = fabs(band_pass(band, now.lags, raw)), band.noise_swing * now.noise.deviation
    least = hypot(weight * (band.quiet or NOISE_SWINGS * noise), noise)
    now.still = fmax(now.still + 2 * ticks * weight * (1 - now.swing / (least + RESOLUTION * fabs(raw) + 1e-30)), 0)


cdef inline double abrupt_step(const Motion* now, bint analyser, bint is_slow) noexcept nogil:
    """The step of the scan before, if it began at full pace; else 0. A plant's response builds up through several
    lags. A slow reading steps whenever it moves, and one that was absent was not seen to step."""
    cdef double step = now.steps[1], then = now.steps[0] / step
    cdef bint flushed = analyser and fabs(step) > GROSS_SHARE * fabs(now.raw - now.steps[0] - step)
    if (now.steps[2] or not is_slow) and fabs(now.steps[2] / step) < AT_ONCE and now.unseen <= 2:
        return step if -AT_ONCE < then < (THROUGH_ONE_LAG if flushed else AT_ONCE) else 0
    return 0


cdef inline bint hid_its_pace(const Motion* now) noexcept nogil:
    """It has just come out of a purge, or it stepped to and fro, as between two ranges."""
    return now.gap == 1 and now.unseen > 2 or now.steps[2] / now.steps[1] < -AT_ONCE
