# Keeps the demand's travel within its budget, by dual ascent on the price of moves. A loop on a plant that its
# model does not fit swings, travels far, and so is detuned until it is calm.

cdef double BUDGET_SLACK = 1.5  # times the rehearsal's travel
cdef double BUDGET_S = 900  # in which one more budget's worth of travel raises the price by a factor of e
cdef double LARGEST_MOVE = 6  # in budgets, so that a step of the load counts for little
cdef double DEAREST = 1000  # times the trained price


cdef inline double dearness_after(double dearness, double move, double budget, double period_s) noexcept nogil:
    """The logarithm of the price over the trained one. With no budget it stays 0."""
    if not (budget and isfinite(move)):
        return dearness
    return between(dearness + period_s / BUDGET_S * (fmin(fabs(move) / budget, LARGEST_MOVE) - BUDGET_SLACK), 0, log(DEAREST))
