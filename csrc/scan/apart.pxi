# Parts of the law and of the diagnosis, each apart from the rest, so that the tests can hold them to an oracle.

def filtered(advice, controls, const float[:, :, ::1] terms, const double[::1] target, double period_s):
    """Through rows x sides x terms. Gives each row's state and covariance, one after the other."""
    cdef Controller controller = Controller(controls, advice, period_s)
    cdef Py_ssize_t row, side
    cdef int size = controller.estimator.kalman.size
    if terms.shape[0] != target.shape[0] or [each.term_count for each in controls] != [terms.shape[2]] * terms.shape[1]:
        raise ValueError("each control needs a row of its terms for each reading")
    found = np.empty((terms.shape[0], size + 1, size))
    for row in range(terms.shape[0]):
        for side in range(controller.count):
            memcpy((<Side>controller.sides[side]).terms, &terms[row, side, 0], 4 * terms.shape[2])
        controller.estimate(target[row], False)
        found[row].flat = np.frombuffer(controller.estimator.memory, count=size * (size + 1))
    return found


def planned(control, outset, const float[:, ::1] forecast, int scans):
    """The demands after so many scans from the same outset. A row of `forecast` has a span's inlet and gas flow."""
    cdef Side side = Side(control, 1)
    if (forecast.shape[0], forecast.shape[1]) != (side.planner.count, 2):
        raise ValueError("each span needs an inlet and a gas flow")
    side.planner.start(outset["last"])
    for _ in range(scans):
        side.planner.plan(&side.reactor, <const Gas*>&forecast[0, 0], outset)
    return np.frombuffer(side.planner.memory)


def least_in_box(const double[:, ::1] curvature, const double[::1] slope, const double[::1] low, const double[::1] high):
    """Of x'·curvature·x / 2 + slope'·x."""
    cdef int count = slope.shape[0]
    if not 0 < count <= MAX_SPANS or {curvature.shape[0], curvature.shape[1], low.shape[0], high.shape[0]} != {count}:
        raise ValueError("the sizes differ")
    start = np.clip(0, low, high)
    cdef double[::1] x = start, slope_there = slope + np.dot(curvature, start)
    solve_in_box(count, &curvature[0, 0], &slope_there[0], &low[0], &high[0], &x[0])
    return start


def weighed(Bank bank, int scale, suspects):
    """After a survey: the score of all departures, each instrument's score, size and doubt, and the plant's score."""
    cdef Whitening white
    cdef double departures[MAX_INSTRUMENTS]
    cdef bint suspect[MAX_INSTRUMENTS]
    cdef Explanation by
    cdef int i
    if not 0 <= scale < bank.scales:
        raise ValueError("the bank has no such scale")
    for i in range(bank.count):
        suspect[i] = i in suspects
    whole, found = bank.whitened(&white, scale, suspect, departures), []
    for i in range(bank.count):
        by = explain(&white, &bank.signatures[i, 0], departures)
        found.append((by.score, by.size, by.doubt))
    return whole, found, explain_by_plant(&white, &bank.changes[0, 0], bank.change_count, bank.count, departures)


def judged(findings, double ticks, double probation):
    """An instrument's state after each of these findings, which are so many ticks apart."""
    cdef Instrument it
    memset(&it, 0, sizeof(it))
    it.probation, states = probation, []
    for finding in findings:
        it.state = next_state(&it, range(GROSS + 1)[finding], ticks)
        states.append(it.state)
    return states
