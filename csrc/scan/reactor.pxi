# One reactor's mass balance and its derivatives, for the fit, the filter and the plan alike. docs/equations.md
# has the equations, and fluesense.model.advice.Reactor says what each parameter means. Times are in scans.

cdef double LEAST_STORED = 0.005, MOST_STORED = 12  # between these the outlet goes all the way from inlet to floor
cdef double LEAST_SHARE = 0.05  # of the usual gas flow or inlet; a failed reading must not reach a logarithm


cdef struct Reactor:
    bint linear
    double inlet, stored
    double feed, feed_by_gas
    double capacity, capacity_by_gas, capacity_by_heat
    double potential, potential_by_gas, potential_by_heat
    double waste, waste_order, waste_by_gas, waste_by_heat, waste_by_inlet
    double least_effect
    double grid_rate, probe_rate, probe_fading, drift_fading
    double reading_noise, feed_noise, strength_noise, probe_noise, activity_noise


cdef struct Gas:
    float inlet
    float flow  # over the usual


cdef struct Schedule:
    double inlet, feed, capacity, potential, waste  # the reactor's, in this gas


cdef struct Condition:
    double stored, strength, activity  # the last two are logarithms, and 0 as in training


cdef struct Balance:
    double outlet, by_stored, by_activity
    double waste
    double stiffness  # the slope of all that leaves the store, in what is stored


cdef struct Change:
    double stored, by_stored, by_flow, by_strength, by_activity, by_feed


cdef inline Schedule schedule(const Reactor* reactor, Gas gas, double heat) noexcept nogil:
    cdef double flow = log(fmax(gas.flow, LEAST_SHARE)), inlet
    cdef Schedule at = Schedule(gas.inlet, reactor.feed * exp(reactor.feed_by_gas * flow), 0, 0, 0)
    at.capacity = reactor.capacity * exp(reactor.capacity_by_gas * flow + reactor.capacity_by_heat * heat)
    if not reactor.linear:
        at.inlet = fmax(gas.inlet, LEAST_SHARE * reactor.inlet)
        inlet = reactor.waste_by_inlet * log(at.inlet / reactor.inlet)
        at.potential = reactor.potential * exp(reactor.potential_by_gas * flow + reactor.potential_by_heat * heat)
        at.waste = reactor.waste * exp(reactor.waste_by_gas * flow + reactor.waste_by_heat * heat + inlet)
    return at


cdef inline Balance balance(const Reactor* reactor, const Schedule* at, const Condition* now) noexcept nogil:
    """A linear response is the same balance, in which the store is the outlet itself."""
    if reactor.linear:
        return Balance(-now.stored, -1, 0, 0, 1)
    cdef double potential = at.potential * (exp(now.activity) if now.activity else 1), unused = potential * exp(-now.stored)
    cdef double outlet = at.inlet * exp(unused - potential)
    cdef double waste = at.waste * (now.stored / reactor.stored) ** reactor.waste_order
    return Balance(
        outlet, -outlet * unused, outlet * (unused - potential), waste,
        outlet * unused + reactor.waste_order * waste / now.stored,
    )


cdef inline double storable(const Reactor* reactor, double stored) noexcept nogil:
    return stored if reactor.linear else between(stored, LEAST_STORED, MOST_STORED)


cdef inline double stored_for(const Reactor* reactor, const Schedule* at, double activity, double outlet) noexcept nogil:
    """The inverse of `balance`, as far as the reactor can give that outlet."""
    if reactor.linear:
        return -outlet
    cdef double unused = 1 - log(at.inlet / fmax(outlet, 1e-9)) / (at.potential * exp(activity))
    return storable(reactor, -log(fmax(unused, 0.02)))


cdef inline double flow_for(const Reactor* reactor, const Schedule* at, Condition now, double outlet) noexcept nogil:
    """That holds this outlet at rest."""
    if reactor.linear:
        return (at.inlet - outlet - reactor.inlet * now.strength) / at.feed
    now.stored = stored_for(reactor, at, now.activity, outlet)
    cdef Balance out = balance(reactor, at, &now)
    return (at.inlet - out.outlet + out.waste) / (at.feed * exp(now.strength))


cdef inline Change advance(
    const Reactor* reactor, const Schedule* at, const Condition* now, double flow, double scans
) noexcept nogil:
    """The store after so many scans, by an exponential integrator with a Padé approximant, stable for any step."""
    cdef Balance out = balance(reactor, at, now)
    cdef double pace = scans / at.capacity, lags = pace * out.stiffness, kept = 1 / (1 + lags * (1 + lags / 2))
    cdef double by_feed = pace * (1 + lags / 2) * kept, per_flow = at.feed, by_strength, feed, change
    if reactor.linear:  # with no inlet to go by, a shortfall says nothing of the gain
        by_strength = reactor.inlet
        feed = per_flow * flow + by_strength * now.strength
    else:
        per_flow *= exp(now.strength)
        feed = by_strength = per_flow * flow
    change = by_feed * (feed - (at.inlet - out.outlet) - out.waste)
    if not reactor.linear:  # as far as its tangent holds
        change = between(change, -now.stored / 2, 1)
    return Change(
        storable(reactor, now.stored + change), kept, by_feed * per_flow, by_feed * by_strength,
        by_feed * out.by_activity, by_feed,
    )


cdef double least_outlet(const Reactor* reactor, const Schedule* at, Condition now) noexcept nogil:
    """Where all but `least_effect` of any further reagent would be wasted. By bisection."""
    cdef double low = LEAST_STORED, high = MOST_STORED
    cdef Balance out
    if reactor.linear:
        return -INFINITY
    for _ in range(12):
        now.stored = sqrt(low * high)
        out = balance(reactor, at, &now)
        if -out.by_stored > reactor.least_effect * out.stiffness:
            low = now.stored
        else:
            high = now.stored
    return out.outlet
