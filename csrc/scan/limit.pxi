# The emission limit, as a highest working set point.

cdef double FIRST_MARGIN = 0.03, LEAST_MARGIN = 0.01, MOST_MARGIN = 0.08  # of the limit
cdef double MARGIN_SAFETY = 1.3, MARGIN_MEMORY_WINDOWS = 150
cdef double DEEPEST = 0.7  # of the limit: the working set point goes no lower
cdef int WINDOWS_AHEAD = 8


cdef struct Budget:
    double margin
    int64_t scans, advised  # of the sums; in a row with advice


@cython.final
cdef class Limit:
    """Keeps the target's mean within the limit over every window, by lowering the set point in time."""

    cdef readonly bytearray memory
    cdef Budget* budget
    cdef double* sums  # of all readings so far, for the last `length` scans
    cdef double limit
    cdef int64_t length, lead

    def __init__(self, double limit, int64_t length, int64_t lead):
        self.limit, self.length = limit, max(length, 2)
        self.lead = min(lead, self.length // 4)
        self.memory = bytearray(sizeof(Budget) + (self.length + 1) * sizeof(double))
        self.budget = <Budget*>address(self.memory)
        self.sums = <double*>(self.budget + 1)
        self.budget.margin = FIRST_MARGIN

    cdef inline double excess_of_last(self, int64_t scans) noexcept nogil:
        """Their sum, beyond the aim of the scan in which each was read. Before the start it is 0."""
        cdef int64_t now = self.budget.scans
        return self.sums[now % (self.length + 1)] - self.sums[max(now - scans, 0) % (self.length + 1)]

    cdef double highest(self, double reading, double forecast, bint advised) noexcept nogil:
        cdef Budget* budget = self.budget
        cdef double aim = self.limit * (1 - budget.margin), room = 0, coming
        cdef int64_t ahead
        cdef int i
        reading = forecast if isnan(reading) else reading
        self.sums[(budget.scans + 1) % (self.length + 1)] = self.sums[budget.scans % (self.length + 1)] + (
            reading - aim if isfinite(reading) else 0
        )
        budget.scans += 1
        budget.advised = budget.advised + 1 if advised else 0
        # The margin is what upsets have lately taken of it, before the set point could answer.
        budget.margin -= (budget.margin - LEAST_MARGIN) / (MARGIN_MEMORY_WINDOWS * self.length)
        if budget.advised > self.length:
            budget.margin = between(
                MARGIN_SAFETY * self.excess_of_last(self.length) / self.length / self.limit, budget.margin, MOST_MARGIN
            )
        coming = self.lead * (forecast - aim) if isfinite(forecast) else 0
        for i in range(1, WINDOWS_AHEAD + 1):
            ahead = i * (self.length - self.lead) // WINDOWS_AHEAD
            room = fmin(room, -(self.excess_of_last(self.length - self.lead - ahead) + coming) / max(ahead, 1))
        return fmax(aim + room, DEEPEST * self.limit)
