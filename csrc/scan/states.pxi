# The fault state of an instrument: one table for them all.

cdef double RELAPSE = 4, LONGEST_PROBATION = 360, FORGIVING_TICKS = 720  # as in the damping of flapping routes (RFC 2439)


cdef enum FaultState:
    TRUSTED, DOUBTED, SUSPECT

cdef enum Finding:
    CLEAR  # nothing speaks against it
    AMONG  # its failure is one explanation of several
    ALONE  # it is the only one
    GROSS  # it jumped, or has stood still for longer than any live reading

cdef struct Transition:
    FaultState to
    double ticks  # for which the finding must have held

cdef Transition[3][4] TRANSITIONS = [
    # CLEAR                   AMONG                   ALONE                    GROSS
    [Transition(TRUSTED, 0), Transition(DOUBTED, 1), Transition(SUSPECT, 12), Transition(SUSPECT, 0)],  # TRUSTED
    [Transition(TRUSTED, 18), Transition(DOUBTED, 0), Transition(SUSPECT, 12), Transition(SUSPECT, 0)],  # DOUBTED
    [Transition(TRUSTED, 18), Transition(SUSPECT, 0), Transition(SUSPECT, 0), Transition(SUSPECT, 0)],  # SUSPECT
]


cdef struct Instrument:
    FaultState state
    Finding finding
    int32_t kind
    bint fell  # before it was suspect, so that a move alone cannot clear it
    double stepped_back  # ticks since its last large step, if that was against its error; else 0
    double held  # ticks for which the finding has
    double probation  # ticks for which it must have recovered; it grows with each relapse, and fades
    double error  # at its largest since the verdict
    int64_t onset  # scans ago
    int64_t resting  # scans until its witness has forgotten a pause, or another's fault


cdef inline FaultState next_state(Instrument* it, Finding finding, double ticks) noexcept nogil:
    """It was seen for `ticks` since the last finding."""
    it.finding, it.held = finding, it.held + ticks if finding == it.finding else 0
    cdef Transition change = TRANSITIONS[<int>it.state][<int>finding]
    if it.held < fmax(change.ticks, it.probation * (it.state == SUSPECT)):
        return it.state
    if change.to == SUSPECT and it.state != SUSPECT:
        it.probation = between(RELAPSE * it.probation, TRANSITIONS[<int>SUSPECT][<int>CLEAR].ticks, LONGEST_PROBATION)
    return change.to
