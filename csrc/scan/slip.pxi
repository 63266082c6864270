# Each side's ammonia slip, from its stored reagent. A small Kalman filter of its own learns the catalyst's activity
# from the slip's analyser, so that no fault of that analyser reaches the filter which the advice rests on.

cdef enum:
    SLIP_PASSING, SLIP_ZERO, SLIP_STATES

cdef double FIRST_ACTIVITY_DOUBT = 0.04, DAILY_ACTIVITY_DOUBT = 0.006
cdef double ROOT_PI = 1.7724538509
cdef double GLANCE_S = 60, TEST_LAG_S = 900, DRIFT_S = 3600  # over which readings are averaged
cdef double STILL_S = 3600  # no slip is steady for so long
cdef double DROPPED = 0.2, RETURNED = 0.5  # of the estimate
cdef double TAKEN_FOR_ZERO = 0.4  # of the zero's deviation: the model's error at a small slip, which looks the same
cdef double DRIFTED = 3, AGREED = 1.5  # deviations


cdef struct Duty:  # fluesense.model.slip.Duty
    double units, gas, heat, inlet


cdef struct SlipModel:  # fluesense.model.slip.Slip
    double level
    Duty slopes, full_load
    double usual, lag_s
    bint manual
    double passing, passing_s, zero, zero_s, noise, unseen


cdef struct SlipMemory:
    double activity, activity_variance  # of its logarithm
    double modelled  # the logarithm of the slip that training would have had at this duty
    double lately  # its mean
    double last, glanced, gap  # the reading; its short mean; its long mean from the model, in deviations
    double silent_s  # since it last changed
    double anchor, still_s  # a reading, and for how long all have stayed within their noise of it
    bint started, repeated, dropped, drifted


cdef inline Duty duty_in(const Reactor* reactor, Gas gas, double heat) noexcept nogil:
    """With one transfer unit."""
    return Duty(0, log(fmax(gas.flow, LEAST_SHARE)), heat, log(fmax(gas.inlet / reactor.inlet, LEAST_SHARE)))


cdef inline Duty present_duty(Side side, Condition then) noexcept nogil:
    cdef Condition now = side.present(then)
    cdef Gas gas = (&side.terms.gas)[side.past_count]
    cdef Schedule at = schedule(&side.reactor, gas, side.terms.heat)
    cdef Duty duty = duty_in(&side.reactor, gas, side.terms.heat)
    duty.units = log(log(at.inlet / balance(&side.reactor, &at, &now).outlet))
    return duty


cdef inline double modelled_slip(const SlipModel* model, Duty duty) noexcept nogil:
    cdef const Duty* by = &model.slopes
    return model.level + by.units * duty.units + by.gas * duty.gas + by.heat * duty.heat + by.inlet * duty.inlet


cdef inline double above_zero(double level, double variance) noexcept nogil:
    """The mean of a noisy reading that stops at zero: a censored normal variable."""
    cdef double reach = sqrt(2 * variance), ratio = level / reach
    return (level * erfc(-ratio) + reach * exp(-ratio * ratio) / ROOT_PI) / 2


@cython.final
cdef class SlipFilter:
    """A catalyst that has lost activity slips as it would have at so many more transfer units. The activity has a
    slow filter apart from that of the passing errors: in one filter, quick errors of the model would bias it."""

    cdef readonly bytearray memory
    cdef SlipModel model
    cdef Kalman kalman
    cdef SlipMemory* now
    cdef double period_s, rate

    def __init__(self, slip, double period_s):
        self.model, self.period_s, self.rate = slip.model_dump(), period_s, 1 - exp(-period_s / slip.lag_s)
        self.memory = bytearray(kalman_bytes(SLIP_STATES) + sizeof(SlipMemory))
        self.kalman = kalman_at(address(self.memory), SLIP_STATES)
        self.now = <SlipMemory*>(address(self.memory) + kalman_bytes(SLIP_STATES))
        self.now.activity_variance = FIRST_ACTIVITY_DOUBT ** 2
        self.forget_passing()

    def trust(self):
        """Believes the analyser again. What it read while it was thought to drift was then the catalyst's doing."""
        cdef SlipMemory* now = self.now
        if now.drifted and not now.dropped and now.glanced > 0:
            now.activity = (now.modelled - log(now.glanced)) / self.model.slopes.units
            now.activity_variance = FIRST_ACTIVITY_DOUBT ** 2
        now.dropped, now.drifted, now.gap, now.still_s = False, False, 0, 0

    def step(self, double modelled, double reading, bint witnessed=True):
        self.follow(modelled, reading, witnessed)

    cdef inline void forget_passing(self) noexcept nogil:
        set_state(&self.kalman, SLIP_PASSING, 0, self.model.passing)
        set_state(&self.kalman, SLIP_ZERO, 0, self.model.zero)

    cdef inline double shift(self) noexcept nogil:
        """Of the slip's logarithm, from training's."""
        return self.kalman.state[<int>SLIP_PASSING] - self.model.slopes.units * self.now.activity

    cdef inline double units_for(self, double slip, Duty duty) noexcept nogil:
        """The transfer units at which it would slip so much, in the gas of that duty."""
        return exp(duty.units + (log(slip) - self.shift() - modelled_slip(&self.model, duty)) / self.model.slopes.units)

    cdef inline double doubt(self) noexcept nogil:
        """The standard uncertainty of the slip's logarithm. `lasting` is the activity's variance over the passing
        error's with no readings. The analyser sees only their sum, so it shrinks both alike."""
        cdef double lasting = self.model.slopes.units ** 2 * self.now.activity_variance / self.model.passing ** 2
        return sqrt(variance_of(&self.kalman, SLIP_PASSING)[0] * (1 + lasting) + self.model.unseen ** 2)

    cdef void follow(self, double modelled, double reading, bint witnessed) noexcept nogil:
        """A reading that repeats the last one tells nothing new, be it frozen or a test that the tag still holds."""
        cdef SlipMemory* now = self.now
        cdef bint is_news = reading != now.last or reading == 0  # leaving out zeros would bias a small slip
        if not now.started:
            now.modelled = now.lately = modelled
            now.last, now.glanced, now.started = reading, exp(modelled), True
        now.modelled += self.rate * (modelled - now.modelled)
        now.lately += fmin(self.period_s / TEST_LAG_S, 1) * (now.modelled - now.lately)
        now.activity_variance += DAILY_ACTIVITY_DOUBT ** 2 * self.period_s / 86400
        fade(&self.kalman, SLIP_PASSING, self.model.passing, self.period_s / self.model.passing_s)
        fade(&self.kalman, SLIP_ZERO, self.model.zero, self.period_s / self.model.zero_s)
        now.silent_s += self.period_s
        cdef double over_s = between(now.silent_s, self.period_s, GLANCE_S)
        if isnan(reading):
            if now.repeated and not self.model.manual:  # the checks withhold a flat reading
                self.is_believed(now.last, witnessed)
            return
        now.repeated = reading == now.last
        if self.model.manual:
            if reading != now.last and reading > 0:
                self.learn_test(reading)
        elif self.is_believed(reading, witnessed) and is_news:
            self.learn_passing(reading, over_s)
            if witnessed:
                self.learn_lasting(reading, over_s)
        if is_news:
            now.last, now.silent_s = reading, 0

    cdef inline void wait(self, double reading) noexcept nogil:
        """While the side's store is unknown, an analyser can only be seen to return."""
        if self.now.dropped and isfinite(reading):
            self.is_believed(reading, False)

    cdef inline double expected(self) noexcept nogil:
        """By the model and the activity alone. The passing errors follow the analyser, and cannot judge it."""
        return exp(self.now.modelled - self.model.slopes.units * self.now.activity)

    cdef inline bint is_believed(self, double reading, bint witnessed) noexcept nogil:
        """`witnessed` is whether the model's own instruments are sound. If not, a verdict may end, but not begin."""
        cdef SlipMemory* now = self.now
        cdef double shown = fmin(self.expected(), exp(now.modelled + self.shift()) + self.kalman.state[<int>SLIP_ZERO])
        now.glanced += fmin(self.period_s / GLANCE_S, 1) * (reading - now.glanced)
        cdef bint failed = self.stands_still(reading, witnessed) or self.has_dropped(shown)
        now.dropped = failed and (witnessed or now.dropped)
        if failed or reading < DROPPED * shown and shown > DRIFTED * self.model.noise / sqrt(self.period_s):
            return False
        self.follow_drift(reading, witnessed)
        return not now.drifted

    cdef inline bint stands_still(self, double reading, bint witnessed) noexcept nogil:
        cdef SlipMemory* now = self.now
        if fabs(reading - now.anchor) > self.model.noise / sqrt(GLANCE_S):
            now.anchor, now.still_s = reading, 0
        elif witnessed and self.expected() > self.model.zero:  # or else a healthy analyser may rest at zero
            now.still_s += self.period_s
        return now.still_s > STILL_S

    cdef inline bint has_dropped(self, double shown) noexcept nogil:
        """From what it should have shown. Where there is little slip, a healthy analyser reads nothing too."""
        cdef double noise = self.model.noise / sqrt(GLANCE_S)
        if self.now.dropped:
            return self.now.glanced < fmax(RETURNED * shown, noise)
        return self.now.glanced < DROPPED * shown and shown > DRIFTED * hypot(noise, self.model.zero / 2)

    cdef inline void follow_drift(self, double reading, bint witnessed) noexcept nogil:
        """An exponentially weighted mean of its residual, with hysteresis."""
        cdef SlipMemory* now = self.now
        cdef SlipModel* model = &self.model
        cdef double share = model.passing ** 2 + model.unseen ** 2 + model.slopes.units ** 2 * now.activity_variance
        cdef double level = (self.expected() + now.glanced) / 2  # so that half counts for as much as double
        cdef double spread = sqrt(model.zero ** 2 + share * level * fmax(level, model.usual))
        cdef double residual = between((reading - self.expected()) / spread, -2 * DRIFTED, 2 * DRIFTED)
        cdef double gap = now.gap + fmin(self.period_s / DRIFT_S, 1) * (residual - now.gap)
        if witnessed or fabs(gap) < fabs(now.gap):
            now.gap = gap
        if not now.drifted and fabs(now.gap) > DRIFTED:
            self.forget_passing()
        now.drifted = fabs(now.gap) > (AGREED if now.drifted else DRIFTED)

    cdef inline double level(self) noexcept nogil:
        """The slip of the last quarter of an hour, for the filters' slopes. The model errs in its quick swings, and
        slopes that swung with it would seem to tell the passing error from the zero (errors in variables)."""
        return exp(self.now.lately - self.model.slopes.units * self.now.activity)

    cdef inline void learn_passing(self, double reading, double over_s) noexcept nogil:
        cdef double variance = self.model.noise ** 2 / over_s, slip = exp(self.now.modelled + self.shift())
        cdef double shown = slip + self.kalman.state[<int>SLIP_ZERO], most = DRIFTED * sqrt(variance + slip * slip)
        cdef double[2] slopes = [self.level(), 1]
        correct(&self.kalman, slopes, between(reading - above_zero(shown, variance), -most, most), variance)

    cdef inline void learn_lasting(self, double reading, double over_s) noexcept nogil:
        """The errors within their memory count as one reading of the activity."""
        cdef SlipModel* model = &self.model
        cdef double variance = model.noise ** 2 / over_s, level = self.level(), before = self.now.activity
        cdef double passing = (model.passing * level) ** 2, zero = model.zero ** 2
        self.learn_activity(
            reading - above_zero(self.expected(), variance + zero), -model.slopes.units * level, variance + zero + passing,
            variance + 2 * (zero * model.zero_s + passing * model.passing_s) / over_s,
        )
        self.kalman.state[<int>SLIP_PASSING] += model.slopes.units * (self.now.activity - before)

    cdef inline void learn_test(self, double reading) noexcept nogil:
        """Nobody knows just when its sample was taken, so it says nothing of the passing error."""
        cdef double by = self.model.slopes.units, variance = self.model.noise ** 2 + self.model.passing ** 2
        self.learn_activity(log(reading) - self.now.lately + by * self.now.activity, -by, variance, variance)

    cdef inline void learn_activity(self, double miss, double slope, double spread, double noise) noexcept nogil:
        """`spread` is the variance of one reading. A wild one counts for no more than a large one."""
        cdef SlipMemory* now = self.now
        cdef double doubt = slope * slope * now.activity_variance, most = DRIFTED * sqrt(spread + doubt)
        now.activity += now.activity_variance * slope / (doubt + noise) * between(miss, -most, most)
        now.activity_variance *= noise / (doubt + noise)

    @property
    def estimate(self):
        """The slip, and the ends of its 90% interval: a share of it, and an amount that the analyser's zero may hide.

        An analyser that seems to drift may yet be right, so the interval takes in its reading."""
        cdef double slip = exp(self.now.modelled + self.shift()), factor = exp(NINETY_PERCENT * self.doubt())
        cdef double hidden = NINETY_PERCENT * TAKEN_FOR_ZERO * self.model.zero
        cdef double lower = slip - hypot(slip - slip / factor, hidden), upper = slip + hypot(slip * factor - slip, hidden)
        cdef double read = self.now.glanced if self.now.drifted and not self.now.dropped else slip
        return slip, fmax(fmin(lower, read / factor), 0), fmax(upper, read * factor)

    @property
    def activity(self):
        return exp(self.now.activity)

    @property
    def fault(self):
        return FAULT_KINDS[<int>STUCK] if self.now.dropped else FAULT_KINDS[<int>DRIFT] if self.now.drifted else None


def duties_in(advice, controls, terms, const float[::1] target, const uint8_t[::1] restarts, double period_s):
    """For training: runs the filter through each side's rows of terms. Gives rows x sides x the terms of the duty."""
    cdef Controller controller = Controller(controls, advice, period_s)
    cdef Py_ssize_t rows = target.shape[0], row
    cdef const float[:, ::1] history
    cdef const float* firsts[MAX_REAGENTS]
    cdef int widths[MAX_REAGENTS]
    cdef int side
    if restarts.shape[0] != rows or [each.shape for each in terms] != [(rows, each.term_count) for each in controls]:
        raise ValueError("each control needs a row of its terms for each reading")
    for side, history in enumerate(terms):
        firsts[side], widths[side] = &history[0, 0], history.shape[1]
    result = np.empty((rows, controller.count, sizeof(Duty) // sizeof(double)))
    cdef double[:, :, ::1] duties = result
    with nogil:
        for row in range(rows):
            for side in range(controller.count):
                memcpy((<Side>controller.sides[side]).terms, firsts[side] + row * widths[side], 4 * widths[side])
            controller.estimate(target[row], restarts[row])
            for side in range(controller.count):
                (<Duty*>&duties[row, side, 0])[0] = present_duty(
                    <Side>controller.sides[side], condition_of(&controller.estimator.kalman, side)
                )
    return result
