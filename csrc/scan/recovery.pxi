# Whether an instrument that is not believed reads rightly again. Its witness may wander towards a wrong reading,
# so agreement alone proves nothing.

cdef double PROVEN_TICKS = 72
cdef double LASTING_TICKS = 360  # after which the slowest mean has taken in too much of a fault to judge it by


cdef struct Errors:  # three estimates of one instrument's error, by what the residuals have left
    Explanation recent  # their means of the last minutes
    Explanation since_onset  # their means before the fault
    Explanation from_usual  # their means in training


cdef Errors errors_of(Bank bank, int i, double age, const double* before_onset) noexcept nogil:
    """The fault is `age` ticks old."""
    cdef double recent[MAX_INSTRUMENTS]
    cdef double usual[MAX_INSTRUMENTS]
    cdef int other, scale = 0, slowest = bank.scales - 1
    for other in range(bank.count):
        recent[other], usual[other] = bank.residuals[other].means[QUICK_MEAN + 2], bank.standards[other].usual
        if bank.witnesses[other].form == CHANGE:  # it has no level but that of the last hours
            usual[other] = bank.residuals[other].means[MEANS - 1] if age < LASTING_TICKS else NAN
    while scale < slowest and MEAN_TICKS[scale + 2] < age:
        scale += 1
    return Errors(
        bank.error_of(i, QUICK_MEAN, recent, min(1, slowest)),
        bank.error_of(i, QUICK_MEAN, before_onset, scale),
        bank.error_of(i, QUICK_MEAN + 1, usual, slowest),
    )


cdef inline bint is_real_fall(Bank bank, int i, Explanation from_usual) noexcept nogil:
    """The others bear out most of its fall from the usual reading, and are not sure that any of it is an error."""
    cdef double most_error = from_usual.doubt - from_usual.size, fall = bank.standards[i].median - bank.motions[i].last
    return most_error < fmin((NEAR_DEVIATIONS + 1) * from_usual.doubt, RECOVERED * fall)


cdef Explanation error_by_analysers(Bank bank, int i) noexcept nogil:
    """By the other outlet analysers alone. They need no model, and a mass balance errs most when the outlet is low."""
    cdef double usual[MAX_INSTRUMENTS]
    cdef int other
    for other in range(bank.count):
        usual[other] = bank.standards[other].usual if bank.standards[other].outlet and bank.witnesses[other].form == LEVEL else NAN
    return bank.error_of(i, QUICK_MEAN + 1, usual, bank.scales - 1)


cdef inline Explanation at_usual_reading(Bank bank, int i, Explanation error) noexcept nogil:
    """Most errors of an analyser are a share of its reading, so a low reading hides them."""
    cdef double reading = bank.motions[i].last, share = fmax(reading, reading - error.size) / bank.standards[i].median
    share = between(share, LEAST_SHARE, 1) if bank.standards[i].analyser else 1
    return Explanation(error.score, error.size / share, error.doubt / share)


cdef inline void follow_error(Instrument* it, Explanation error, Explanation step) noexcept nogil:
    if fabs(error.size) - error.doubt > fabs(it.error) and not it.stepped_back:
        it.error = error.size
    if fabs(step.size) > fmax(NEAR_DEVIATIONS * step.doubt, RECOVERED * fabs(it.error)):
        it.stepped_back = fmax(it.stepped_back, 1) if step.size * it.error < 0 else 0


cdef inline double error_allowed(const Instrument* it, Explanation error, const Standard* standard) noexcept nogil:
    """Of what is left of its error. A step back is evidence of its own, and more so with time, since test gas
    too may come near the truth for a moment. Without one, the witness must be sure enough to tell the fault from none."""
    cdef double unsure = NEAR_DEVIATIONS * error.doubt
    cdef double small = RECOVERED * fmin(fabs(it.error), standard.median if standard.analyser else INFINITY)
    if it.stepped_back:
        return between(unsure, small, small * fmin(1 + it.stepped_back / PROVEN_TICKS, 2))
    return fmin(small, fmax(unsure, standard.least / 2)) if unsure < fabs(it.error) else 0


cdef inline bint was_wrong_before(Explanation since_onset, Explanation from_usual) noexcept nogil:
    """It agrees as it did in training, and before the onset did not. So what seemed its fault was its repair."""
    cdef double before = from_usual.size - since_onset.size
    return isfinite(from_usual.doubt) and fabs(from_usual.size) < fmin(NEAR_DEVIATIONS * from_usual.doubt, RECOVERED * fabs(before))


cdef bint has_recovered(Bank bank, int i, Instrument* it, const double* before_onset) noexcept nogil:
    """It also keeps the instrument's record of its error up to date."""
    if it.kind == STUCK and not it.fell:
        return bank.is_lively(i) and not bank.seems_still(i)
    cdef Errors errors = errors_of(bank, i, it.onset * bank.ticks, before_onset)
    if not isfinite(errors.since_onset.doubt):  # it had no witness when it failed
        errors.since_onset = errors.from_usual
    if not isfinite(errors.since_onset.doubt):  # nor has it one at the moment
        return it.finding == CLEAR
    if it.state == DOUBTED:
        if errors.since_onset.size > 0 or is_real_fall(bank, i, errors.from_usual) or is_real_fall(bank, i, error_by_analysers(bank, i)):
            return True
    cdef Explanation error = at_usual_reading(bank, i, errors.since_onset)
    follow_error(it, error, errors.recent)
    if bank.standards[i].analyser and not bank.is_lively(i):
        return False
    if fabs(error.size) < error_allowed(it, error, &bank.standards[i]):
        return True
    return was_wrong_before(error, at_usual_reading(bank, i, errors.from_usual))
