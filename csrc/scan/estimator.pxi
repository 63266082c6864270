# One extended Kalman filter for all sides and the stack. Each side's states are those of the gas that its
# analyser shows now, so that the dead time needs none. A purge is a skipped update.

cdef enum:
    STORED, SHOWN_OUTLET, STRENGTH, PROBE_ERROR, ACTIVITY, SIDE_STATES

cdef double FIRST_DOUBT = 0.1  # of the strength, and of the store and the outlet as shares


cdef struct Stack:
    double rate, noise, offset_noise


cdef struct StackMemory:
    double mixed  # the sides' outlets through the stack analyser's lag, less `corrected`
    double corrected  # all that the stack's readings have changed them by
    uint64_t scans


cdef inline Condition condition_of(const Kalman* kalman, int side) noexcept nogil:
    cdef const double* state = kalman.state + side * SIDE_STATES
    return Condition(state[<int>STORED], state[<int>STRENGTH], state[<int>ACTIVITY])


cdef void start_side(
    const Kalman* kalman, int side, const Reactor* reactor, const Schedule* at, double reading, double flow
) noexcept nogil:
    """At rest. The strength and the activity keep what has been learnt of them."""
    cdef int first = side * SIDE_STATES
    cdef Condition now = condition_of(kalman, side)
    if not isfinite(now.strength + now.activity):
        now.strength = now.activity = 0
    if reactor.linear:  # its inlet has no level of its own
        now.strength = (at.inlet - reading - at.feed * flow) / reactor.inlet
    now.stored = stored_for(reactor, at, now.activity, reading)
    set_state(kalman, first + STORED, now.stored, FIRST_DOUBT * (reactor.inlet if reactor.linear else now.stored))
    set_state(kalman, first + SHOWN_OUTLET, reading, FIRST_DOUBT * reading)
    set_state(kalman, first + STRENGTH, now.strength, FIRST_DOUBT)
    set_state(kalman, first + PROBE_ERROR, 0, 0)
    set_state(kalman, first + ACTIVITY, now.activity, 0)


cdef inline double probe_factor(const Reactor* reactor, double error) noexcept nogil:
    return 1 if reactor.linear else exp(error)


cdef inline void predict_side(
    const Kalman* kalman, int side, const Reactor* reactor, const Schedule* at, double flow
) noexcept nogil:
    cdef int first = side * SIDE_STATES
    cdef double* state = kalman.state + first
    cdef Condition now = condition_of(kalman, side)
    cdef Change change = advance(reactor, at, &now, flow, 1)
    cdef double[5] slopes = [change.by_stored, 0, change.by_strength, 0, change.by_activity]
    state[<int>STORED] = now.stored = change.stored
    propagate(kalman, first + STORED, first, SIDE_STATES, slopes)
    variance_of(kalman, first + STORED)[0] += (change.by_feed * reactor.feed_noise) ** 2

    cdef Balance out = balance(reactor, at, &now)
    cdef double shown = reactor.probe_rate * probe_factor(reactor, state[<int>PROBE_ERROR])
    slopes[:] = [shown * out.by_stored, 1 - reactor.probe_rate, 0, shown * out.outlet, shown * out.by_activity]
    state[<int>SHOWN_OUTLET] += shown * out.outlet - reactor.probe_rate * state[<int>SHOWN_OUTLET]
    propagate(kalman, first + SHOWN_OUTLET, first, SIDE_STATES, slopes)

    wander(kalman, first + PROBE_ERROR, reactor.probe_fading, reactor.probe_noise)
    wander(kalman, first + STRENGTH, reactor.drift_fading, reactor.strength_noise)
    # A loss of activity shows first as a weak reagent. Else a model that does not fit would take its own errors
    # for a strong reagent on a spent catalyst, where no move seems to matter.
    shortfall = fmax(-state[<int>STRENGTH] / FIRST_DOUBT, 0)
    wander(kalman, first + ACTIVITY, reactor.drift_fading, shortfall * reactor.activity_noise)


cdef inline void correct_side(const Kalman* kalman, int side, const Reactor* reactor, double reading) noexcept nogil:
    cdef double slopes[MAX_STATES]
    cdef double* state = kalman.state + side * SIDE_STATES
    memset(slopes, 0, kalman.size * sizeof(double))
    slopes[side * SIDE_STATES + SHOWN_OUTLET] = 1
    correct(kalman, slopes, reading - state[<int>SHOWN_OUTLET], reactor.reading_noise ** 2)
    state[<int>STORED] = storable(reactor, state[<int>STORED])


@cython.final
cdef class Estimator:
    """Its last state is the stack's offset from the weighted sides."""

    cdef readonly bytearray memory
    cdef Kalman kalman
    cdef Stack stack
    cdef StackMemory* now
    cdef double* on_the_way  # a ring of `mixed`, for the stack's further dead time
    cdef double weights[MAX_REAGENTS]
    cdef int sides, dead
    cdef bint has_stack

    def __init__(self, weights, stack):
        self.sides, self.has_stack, self.dead = len(weights), stack is not None, stack.dead_scans if stack else 0
        cdef int size = self.sides * SIDE_STATES + 1, side
        self.memory = bytearray(kalman_bytes(size) + sizeof(StackMemory) + (self.dead + 1) * sizeof(double))
        self.kalman = kalman_at(address(self.memory), size)
        self.now = <StackMemory*>(address(self.memory) + kalman_bytes(size))
        self.on_the_way = <double*>(self.now + 1)
        for side in range(self.sides):
            self.weights[side] = weights[side]
        if stack:
            self.stack = Stack(stack.rate, stack.noise, stack.offset_noise)
            self.kalman.state[size - 1] = stack.offset

    cdef inline double offset(self) noexcept nogil:
        return self.kalman.state[self.kalman.size - 1]

    cdef inline double mixed(self) noexcept nogil:
        cdef double total = 0
        cdef int side
        for side in range(self.sides):
            total += self.weights[side] * self.kalman.state[side * SIDE_STATES + SHOWN_OUTLET]
        return total

    cdef void start_stack(self) noexcept nogil:
        cdef int place
        set_state(&self.kalman, self.kalman.size - 1, self.offset() if isfinite(self.offset()) else 0, self.stack.noise)
        self.now[0] = StackMemory(self.mixed(), 0, 0)
        for place in range(self.dead + 1):
            self.on_the_way[place] = self.now.mixed

    cdef void correct_stack(self, double reading) noexcept nogil:
        """The stack shows older gas than the sides do. Its reading is moved on as they have moved since, and so
        can stand in for a side's failed probe (Larsen's extrapolation of a delayed measurement)."""
        cdef double slopes[MAX_STATES]
        cdef StackMemory* now = self.now
        cdef double before = self.mixed()
        cdef int side, last = self.kalman.size - 1
        now.mixed += self.stack.rate * (before - now.corrected - now.mixed)
        self.on_the_way[now.scans % (self.dead + 1)] = now.mixed
        now.scans += 1
        memset(slopes, 0, last * sizeof(double))
        slopes[last] = 1
        for side in range(self.sides):
            slopes[side * SIDE_STATES + SHOWN_OUTLET] = self.weights[side]
        variance_of(&self.kalman, last)[0] += self.stack.offset_noise ** 2
        reading -= self.on_the_way[now.scans % (self.dead + 1)] + now.corrected + self.offset()
        correct(&self.kalman, slopes, reading, self.stack.noise ** 2)
        now.corrected += self.mixed() - before
