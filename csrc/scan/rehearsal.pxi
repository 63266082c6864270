# What the trainer asks of the law: how well a reactor foretells a history, and how the advice would have done in it.

def prediction_errors(reactor_fields, const float[:, ::1] history, const int[::1] horizons, int every, int settling):
    """Runs the filter through rows of inlet, gas flow, heat, the flow fed and the reading, all in the analyser's
    time. Every so many rows it foretells the reading at each horizon. Gives those errors, 0 where there is no
    reading, and each row's strength. A row with no flow is a break."""
    cdef Reactor reactor = reactor_fields
    cdef Py_ssize_t rows = history.shape[0], row, later, since = 0
    cdef int count = horizons.shape[0], reached
    if history.shape[1] != 5 or not count or min(horizons) < 1 or every < 1:
        raise ValueError("a history has five columns, and its horizons lie ahead")
    results = np.zeros((rows // every + 1, count)), np.full(rows, np.nan)
    cdef double[:, ::1] errors = results[0]
    cdef double[::1] strengths = results[1]
    cdef bytearray memory = bytearray(kalman_bytes(SIDE_STATES)), table = bytearray(rows * sizeof(Schedule))
    cdef Kalman kalman = kalman_at(address(memory), SIDE_STATES)
    cdef Schedule* at = <Schedule*>address(table)
    cdef Condition now
    cdef double shown, error
    with nogil:
        for row in range(rows):
            at[row] = schedule(&reactor, Gas(history[row, 0], history[row, 1]), history[row, 2])
        for row in range(rows):
            if isnan(history[row, 3]) or not since and isnan(history[row, 4]):
                since = 0
                continue
            if not since:
                start_side(&kalman, 0, &reactor, &at[row], history[row, 4], history[row, 3])
            since += 1
            predict_side(&kalman, 0, &reactor, &at[row], history[row, 3])
            correct_side(&kalman, 0, &reactor, history[row, 4])
            now, shown, error = condition_of(&kalman, 0), kalman.state[<int>SHOWN_OUTLET], kalman.state[<int>PROBE_ERROR]
            strengths[row], reached = now.strength, 0
            if row % every or since < settling or isnan(history[row, 4]):
                continue
            for later in range(row + 1, rows):
                if reached == count or isnan(history[later, 3]):
                    break
                now.stored = advance(&reactor, &at[later], &now, history[later, 3], 1).stored
                error *= reactor.probe_fading
                shown += reactor.probe_rate * (balance(&reactor, &at[later], &now).outlet * probe_factor(&reactor, error) - shown)
                if later - row == horizons[reached]:
                    errors[row // every, reached] = 0 if isnan(history[later, 4]) else history[later, 4] - shown
                    reached += 1
    return results


cdef struct Twin:
    double stored, shown, grid, more  # each beyond the history's: the store, the reading, the flow fed and metered
    double asked  # the demand of the history, or what it must have been


@cython.final
cdef class Rehearsal:
    """One side of a plant that the history allows, dosed anew. A filter of that plant follows the history, and
    whatever corrects it is a disturbance, which its twin meets too."""

    cdef Side side
    cdef Estimator estimator
    cdef const float[:, ::1] history
    cdef double[::1] fed
    cdef Twin twin
    cdef double supply_rate, weight

    def __init__(self, control, history, double period_s):
        """A row of the history has the terms, with the demand of the next scan in place of its own."""
        self.side, self.estimator, self.history = Side(control, period_s), Estimator([1], None), history
        self.fed, self.supply_rate, self.weight = np.zeros(self.side.dead + 1), control.supply_rate, control.weight

    cdef double step(self, Py_ssize_t row, bint afresh, double advice, Terms* terms) noexcept nogil:
        """Fills in the controller's terms, and gives how much more the analyser shows than it did."""
        cdef Kalman* kalman = &self.estimator.kalman
        cdef Reactor* reactor = &self.side.reactor
        cdef Twin* twin = &self.twin
        cdef int length = self.side.dead + 1, place
        memcpy(terms, &self.history[row, 0], 4 * self.history.shape[1])
        self.side.terms[0] = terms[0]
        cdef Schedule at = schedule(reactor, terms.gas, terms.heat)
        cdef Condition then = condition_of(kalman, 0), now = then  # the history's reactor, and its twin
        cdef double shown = kalman.state[<int>SHOWN_OUTLET], error = kalman.state[<int>PROBE_ERROR]
        self.side.estimate(kalman, 0, afresh)
        if afresh:
            twin[0] = Twin(0, 0, 0, 0, terms.demand)
            for place in range(length):
                self.fed[place] = 0
        else:
            twin.more += self.supply_rate * ((0 if isnan(advice) else advice - twin.asked) - twin.more)
            twin.grid += reactor.grid_rate * (twin.more - twin.grid)
            self.fed[row % length] = twin.grid
            now.stored = storable(reactor, then.stored + twin.stored)
            now.stored = advance(reactor, &at, &now, self.side.fed_ago(length - 1)[0] + self.fed[(row + 1) % length], 1).stored
            then.stored = advance(reactor, &at, &then, self.side.fed_ago(length - 1)[0], 1).stored
            twin.stored = now.stored - then.stored
            shown = (balance(reactor, &at, &now).outlet - balance(reactor, &at, &then).outlet) * probe_factor(reactor, error)
            twin.shown += reactor.probe_rate * (shown - twin.shown)
        twin.asked, terms.demand = terms.demand, advice
        terms.flow += twin.more
        terms.reading += twin.shown
        return twin.shown


def rehearse(advice, controls, plants, const float[:, ::1] target, const uint8_t[::1] restarts, double period_s):
    """Closes the loop on a `Rehearsal` for each control. A row of `target` has its reading and the set point.
    Gives the readings that the target would have had, and each side's advice and flow."""
    cdef Controller controller = Controller(controls, advice, period_s)
    cdef Py_ssize_t rows = target.shape[0], row
    cdef int side, dead = controller.estimator.dead, count = controller.count
    cdef void* twins[MAX_REAGENTS]
    if len(plants) != count or restarts.shape[0] != rows or any([(<Rehearsal?>each).history.shape[0] != rows for each in plants]):
        raise ValueError("each control needs a plant, and each plant a row for each reading")
    for side in range(count):
        twins[side] = <void*>plants[side]
        if (<Rehearsal>twins[side]).history.shape[1] != controls[side].term_count:
            raise ValueError("a plant's history does not fit its control's terms")
    results = np.empty(rows), np.empty((rows, count)), np.empty((rows, count))
    cdef double[::1] readings = results[0], on_the_way = np.zeros(dead + 1)
    cdef double[:, ::1] advices = results[1], flows = results[2]
    cdef double more, mixed = 0, rate = controller.estimator.stack.rate if controller.estimator.has_stack else 1
    cdef Terms* terms
    with nogil:
        for row in range(rows):
            more = 0
            for side in range(count):
                terms = (<Side>controller.sides[side]).terms
                more += (<Rehearsal>twins[side]).weight * (<Rehearsal>twins[side]).step(
                    row, restarts[row], (<Side>controller.sides[side]).advice, terms
                )
                terms.aim = target[row, 1] + controller.now.trim
            mixed += rate * (more - mixed)
            on_the_way[row % (dead + 1)] = mixed
            readings[row] = target[row, 0] + on_the_way[(row + 1) % (dead + 1)]
            controller.estimate(readings[row], restarts[row])
            for side in range(count):
                controller.advise(side, (<Side>controller.sides[side]).advice, FREE)
                advices[row, side], flows[row, side] = (<Side>controller.sides[side]).advice, (<Side>controller.sides[side]).terms.flow
                controller.give(side, flows[row, side])
            controller.judge(readings[row] - target[row, 1], False)
            controller.watchdog.now.excess_s = 0  # a harmful plan must show in full
    return results


def response_at(reactor_fields, double inlet, double gas, double heat, double outlet):
    """Where it rests at that outlet: the outlet's gain in the flow, the store's lag, and the feed that is wasted."""
    cdef Reactor reactor = reactor_fields
    cdef Schedule at = schedule(&reactor, Gas(inlet, gas), heat)
    cdef Condition now = Condition(stored_for(&reactor, &at, 0, outlet), 0, 0)
    cdef Balance out = balance(&reactor, &at, &now)
    return at.feed * out.by_stored / out.stiffness, at.capacity / out.stiffness, out.waste
