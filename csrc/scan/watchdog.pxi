# Hands dosing back when the advice does clearly worse than the plant's own control did, and tries again ever more
# slowly. By Page's CUSUM of the squared error, in units of the history's.

cdef double CLEARLY_WORSE = 1.2
cdef double LARGEST_ERROR = 3  # so that no single upset decides
cdef double FORGIVEN = 0.1  # of a wait, for as long in good service; a model that does not fit has calm hours too
cdef double EVIDENCE_S = 7200, FIRST_WAIT_S = 4 * 3600, LONGEST_WAIT_S = 4 * 86400


cdef struct Watchfulness:
    double excess_s
    double waiting_s, waited_s  # what is left of this wait, and how long it was


@cython.final
cdef class Watchdog:
    cdef readonly bytearray memory
    cdef Watchfulness* now
    cdef double period_s

    def __init__(self, double period_s):
        self.period_s, self.memory = period_s, bytearray(sizeof(Watchfulness))
        self.now = <Watchfulness*>address(self.memory)

    cdef inline bint allows(self) noexcept nogil:
        return self.now.waiting_s <= 0

    cdef void step(self, double error) noexcept nogil:
        """The error is over the history's RMS, and NaN unless the advice answers for it."""
        cdef Watchfulness* now = self.now
        now.waiting_s = fmax(now.waiting_s - self.period_s, 0)
        if isnan(error):
            return
        now.excess_s = fmax(now.excess_s + self.period_s * (fmin(fabs(error), LARGEST_ERROR) ** 2 - CLEARLY_WORSE), 0)
        if not now.excess_s:  # good service earns the short wait back
            now.waited_s = fmax(now.waited_s - FORGIVEN * self.period_s, 0)
        elif now.excess_s > EVIDENCE_S:
            now.waiting_s = now.waited_s = between(2 * now.waited_s, FIRST_WAIT_S, LONGEST_WAIT_S)
            now.excess_s = EVIDENCE_S / 2
