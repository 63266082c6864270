# Parity residuals: each instrument's reading less what the others say that it should read, and how far that has
# lately departed from where it was. A departure is a quick mean less a slow one, at each of several time scales.

cdef enum:
    SCALES = 5
    MEANS = 7  # scale k is mean k less mean k + 2
    QUICK_MEAN = 1
    MAX_INSTRUMENTS = 40

cdef double TICK_S = 10  # the unit of time here, or one scan if that is longer
cdef double[7] MEAN_TICKS = [0, 3, 12, 48, 192, 768, 3072]
cdef double NOISE_TICKS = 64
cdef double RESOLUTION = 1e-6  # of a reading; anything finer is rounding
cdef double NOISE_BEND = 1.95  # the mean size of white noise's second differences, in its deviations


cdef enum WitnessForm:
    LEVEL, CHANGE, BALANCE

WITNESS_FORMS = ("level", "change", "balance")


cdef struct Expected:  # fluesense.model.validation.Expected; the last three serve only a balance
    float reading, scale, inlet, gas, heat


cdef struct Noise:
    double deviation, last, step


cdef struct Residual:
    double level, witness  # their sum is the reading
    double means[MEANS]
    double witness_means[MEANS]
    double scale, move  # the latter is the witness's in this scan
    double stored  # of a balance
    double own_pace, witness_pace  # the recent mean size of each one's departure
    double recent_misfit, misfit  # mean squares of its departure, in training's deviations
    int64_t watched  # scans in those means
    Noise noise
    int64_t count  # of the readings in the means
    bint present, witnessed  # the latter also while the reading is absent


cdef struct Witness:
    WitnessForm form
    Reactor reactor
    double effect  # of the feed on the outlet, at the usual point


cdef inline void measure_noise(Noise* noise, double x, double rate) noexcept nogil:
    """It is measured live, because a historian's compression hides it."""
    cdef double step = x - noise.last, bend = fabs(step - noise.step) / NOISE_BEND
    if isfinite(bend):
        noise.deviation += rate * (fmin(bend, 4 * noise.deviation + RESOLUTION * fabs(x)) - noise.deviation)
    noise.last, noise.step = x, step


cdef inline double balance_residual(const Witness* witness, Residual* now, double x, const Expected* said) noexcept nogil:
    """The feed that the reading leaves unaccounted for, through the store's own lag. Unlike the outlet of a model
    that runs free, it is linear in the errors of the meter and the inlet, and holds when the supply is cut."""
    cdef const Reactor* reactor = &witness.reactor
    cdef Schedule at = schedule(reactor, Gas(said.inlet, said.gas), said.heat)
    cdef double seen = stored_for(reactor, &at, 0, x), per_feed = witness.effect * reactor.inlet / at.inlet
    if not isfinite(said.reading + said.inlet + said.gas + said.heat):
        now.stored = NAN
        return NAN
    if isnan(now.stored):
        now.stored = NAN if isnan(x) else seen
        return NAN
    cdef Condition before = Condition(now.stored, 0, 0)
    cdef Change change = advance(reactor, &at, &before, said.reading, 1)
    if isnan(x):
        now.stored = storable(reactor, change.stored - change.by_feed * now.level / per_feed)
        return NAN
    now.stored = seen
    return now.level + (1 - change.by_stored) * (per_feed * (change.stored - seen) / change.by_feed - now.level)


cdef inline void track_residual(
    const Witness* witness, Residual* now, double x, const Expected* said, const double* rates
) noexcept nogil:
    """`rates` has one for each mean, and then the noise's. After a start, a mean is that of all readings since."""
    cdef double level = x - said.reading, rate, moved
    cdef int i
    if witness.form == BALANCE:
        level = balance_residual(witness, now, x, said)
    elif witness.form == CHANGE:
        level += now.level
    now.present, now.witnessed, now.move = isfinite(level + said.scale), isfinite(said.reading + said.scale), 0
    if not now.present:
        now.noise.last = NAN
        return
    now.move = x - level - now.witness if now.count else 0
    now.level, now.witness, now.scale, now.count = level, x - level, said.scale, now.count + 1
    for i in range(MEANS):
        rate = fmax(rates[i], 1.0 / now.count)
        now.means[i] += rate * (level - now.means[i])
        now.witness_means[i] += rate * (now.witness - now.witness_means[i])
    measure_noise(&now.noise, level, rates[<int>MEANS])
    rate, moved = rates[QUICK_MEAN + 1], departure(now.witness_means, QUICK_MEAN)
    now.witness_pace += rate * (fabs(moved) - now.witness_pace)
    now.own_pace += rate * (fabs(moved + departure(now.means, QUICK_MEAN)) - now.own_pace)


cdef inline double departure(const double* means, int scale) noexcept nogil:
    return means[scale] - means[scale + 2]
