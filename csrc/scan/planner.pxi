# A short predictive controller for one side: the demands over the coming spans of time that leave the least
# squared error, with a price on moves. One Gauss-Newton step a scan from the last plan (Diehl's real-time iteration).

cdef enum:
    MAX_SPANS = 16


cdef struct Lag:
    double mean, end  # of the way to a new level, what is left over a span and after it


cdef struct Span:
    double scans
    Lag supply, grid


cdef struct Outset:
    Condition reactor
    double probe_error, heat
    double flow, grid  # at the meter, and behind it
    double aim
    double last, low, high, max_step  # of the demand


cdef inline Lag lag_over(double rate, double scans) noexcept nogil:
    cdef double end = (1 - rate) ** scans
    return Lag((1 - rate) * (1 - end) / (rate * scans), end)


cdef inline double through_lag(double* level, double goal, const Lag* lag) noexcept nogil:
    """Moves the level to the span's end, and gives its mean."""
    cdef double gap = level[0] - goal
    level[0] = goal + gap * lag.end
    return goal + gap * lag.mean


cdef void solve_in_box(
    int count, const double* curvature, double* slope, const double* low, const double* high, double* x
) noexcept nogil:
    """Moves x, which lies in the box, to the least of a convex quadratic there. By the primal active-set method
    (Nocedal and Wright, Numerical Optimization, 16.5)."""
    cdef double factor[MAX_SPANS * MAX_SPANS]
    cdef double move[MAX_SPANS]
    cdef int free[MAX_SPANS]
    cdef bint held[MAX_SPANS]
    cdef int size, i, j, blocking, pulled
    cdef double share, room
    for i in range(count):
        held[i] = x[i] <= low[i] and slope[i] >= 0 or x[i] >= high[i] and slope[i] <= 0
    for _ in range(4 * count):
        size = 0
        for i in range(count):
            if not held[i]:
                free[size], move[size] = i, -slope[i]
                size += 1
        for i in range(size):
            for j in range(i + 1):
                factor[i * size + j] = curvature[free[i] * count + free[j]]
        factorise(factor, size)
        solve_lower(factor, size, move)
        solve_upper(factor, size, move)
        share, blocking, pulled = 1, -1, -1
        for i in range(size):
            room = (high if move[i] > 0 else low)[free[i]] - x[free[i]]
            if fabs(room) < share * fabs(move[i]):
                share, blocking = room / move[i], i
        for i in range(size):
            x[free[i]] += share * move[i]
            for j in range(count):
                slope[j] += curvature[free[i] * count + j] * share * move[i]
        if blocking >= 0:
            held[free[blocking]], x[free[blocking]] = True, (high if move[blocking] > 0 else low)[free[blocking]]
            continue
        for i in range(count):
            if held[i] and (slope[i] < 0 and x[i] < high[i] or slope[i] > 0 and x[i] > low[i]):
                pulled = i if pulled < 0 or fabs(slope[i]) > fabs(slope[pulled]) else pulled
        if pulled < 0:
            return
        held[pulled] = False


@cython.final
cdef class Planner:
    cdef readonly bytearray memory
    cdef double* demands  # one for each span
    cdef Span spans[MAX_SPANS]
    cdef int count
    cdef double price

    def __init__(self, spans, double price, double supply_rate, double grid_rate):
        self.count, self.price, self.memory = len(spans), price, bytearray(len(spans) * sizeof(double))
        self.demands = <double*>address(self.memory)
        cdef int place
        for place, scans in enumerate(spans):
            self.spans[place] = Span(scans, lag_over(supply_rate, scans), lag_over(grid_rate, scans))

    cdef void start(self, double demand) noexcept nogil:
        cdef int place
        for place in range(self.count):
            self.demands[place] = demand

    cdef double plan(self, const Reactor* reactor, const Gas* forecast, Outset now) noexcept nogil:
        """Gives the next demand."""
        cdef double curvature[MAX_SPANS * MAX_SPANS]
        cdef double slope[MAX_SPANS]
        cdef double low[MAX_SPANS]
        cdef double high[MAX_SPANS]
        cdef double reach = now.max_step
        cdef int count = self.count, place
        for place in range(count):  # each bound gives way to the rate
            low[place] = between(now.low, now.last - reach, now.last + reach)
            high[place] = between(now.high, now.last - reach, now.last + reach)
            self.demands[place] = between(self.demands[place], low[place], high[place])
            reach += now.max_step * self.spans[place].scans
        memset(curvature, 0, count * count * sizeof(double))
        memset(slope, 0, count * sizeof(double))
        self.add_errors(reactor, forecast, now, curvature, slope)
        self.add_moves(now.last, curvature, slope)
        solve_in_box(count, curvature, slope, low, high, self.demands)
        return self.demands[0]

    cdef inline void add_errors(
        self, const Reactor* reactor, const Gas* forecast, Outset now, double* curvature, double* slope
    ) noexcept nogil:
        cdef double flows[MAX_SPANS]  # these three are slopes in each demand
        cdef double grids[MAX_SPANS]
        cdef double stores[MAX_SPANS]
        cdef int count = self.count, place, i, j
        cdef const Span* span
        cdef Schedule at
        cdef Change change
        cdef Balance out
        cdef double fed, factor, gain, miss, weighted
        for place in range(count):
            span, at = &self.spans[place], schedule(reactor, forecast[place], now.heat)
            fed = through_lag(&now.grid, through_lag(&now.flow, self.demands[place], &span.supply), &span.grid)
            change = advance(reactor, &at, &now.reactor, fed, span.scans)
            now.reactor.stored = change.stored
            out = balance(reactor, &at, &now.reactor)
            now.probe_error *= 1 - span.scans * (1 - reactor.probe_fading)
            factor = probe_factor(reactor, now.probe_error)
            miss, gain = factor * out.outlet - now.aim, factor * out.by_stored
            if miss < 0 and not reactor.linear:  # an overdose has no gain of its own, and would lock itself in
                gain = fmin(gain, now.aim * (log(at.inlet * factor / now.aim) - at.potential * exp(now.reactor.activity)))
            flows[place] = grids[place] = stores[place] = 0
            for i in range(place + 1):
                fed = through_lag(&grids[i], through_lag(&flows[i], i == place, &span.supply), &span.grid)
                stores[i] = change.by_stored * stores[i] + change.by_flow * fed
                weighted = span.scans * gain * stores[i]
                slope[i] += weighted * miss
                for j in range(i + 1):
                    curvature[i * count + j] += weighted * gain * stores[j]
        for i in range(count):
            for j in range(i):
                curvature[j * count + i] = curvature[i * count + j]

    cdef inline void add_moves(self, double last, double* curvature, double* slope) noexcept nogil:
        """A move between two spans counts as a ramp from the middle of one to the middle of the next."""
        cdef int count = self.count, place
        cdef double price, move
        slope[0] += self.price * (self.demands[0] - last)
        curvature[0] += self.price
        for place in range(1, count):
            price = 2 * self.price / (self.spans[place - 1].scans + self.spans[place].scans)
            move = self.demands[place] - self.demands[place - 1]
            slope[place] += price * move
            slope[place - 1] -= price * move
            curvature[place * (count + 1)] += price
            curvature[(place - 1) * (count + 1)] += price
            curvature[place * (count + 1) - 1] -= price
            curvature[place * (count + 1) - count] -= price
