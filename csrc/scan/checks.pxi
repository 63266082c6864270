# Each reading on its own: whether it is real, held or failed, and what that means for the scan.

cdef double SENTINEL = 1e29  # historians and PLCs mark failure with 1e30 and beyond
cdef double HABIT_RATE = 1.0 / 32
cdef double SPIKE_STEPS = 8  # usual steps, for a tag that is rougher than it was in training
cdef double FAR_SPANS = 0.5  # beyond the envelope; no analyser can vouch for a reading there

cdef int SLOW_SCANS = 8
cdef int COARSE_SCANS = 4  # in a row on round numbers, before the one on which it stands
cdef int HELD_SETTLINGS = 2

cdef enum:
    MAX_FLAGS = 8


cdef struct Limits:
    float low, high, run_low, run_high, envelope_low, envelope_high, usual_low, usual_high
    float seen_low, seen_high, rail_low, rail_high, off_below
    double spike, grain, gain, pace, prompt
    int64_t frozen, flat, recovery, max_hold, delay
    int flags[MAX_FLAGS]
    int flag_count, sides
    int suspicion  # the bits that say it is suspect
    bint substituted, late, optional, backed
    bint flat_is_hold
    bint distrusted  # the validation keeps it out, so nothing that it reads can matter


cdef struct Verdict:
    float real  # NaN unless the reading is real
    int32_t grade
    int32_t bits
    int32_t kind  # plus 1, so that 0 is none


cdef struct Watch:
    Verdict earlier  # for a late tag
    float last  # the last valid reading
    float unusual  # the last real reading, if it was unlike any in training; else NaN
    int64_t repeats, failed, recovering, unreal


cdef struct Counters:
    int64_t blind  # scans in a row that lacked an input
    int64_t warm
    int64_t tainted, outside  # scans until a wild reading has left the buffers, and one outside the envelope counts no more
    bint restart


cdef struct Habit:
    float believed  # the last real reading
    float step, run  # the usual change of a reading, and how long one usually stands
    bint withheld, leaping


cdef struct Stops:
    int64_t still, inhibited
    double doubt
    int64_t doubt_scans
    int32_t doubt_tag


cdef struct Checked:
    int32_t grade, bits
    int32_t tag, kind, weight  # the fault that weighs most
    int32_t outside, outside_tag  # how many tags are outside their envelope, and one of them
    int32_t far_tag  # one that is far outside, unless the validation keeps it out; or -1
    int32_t lost_sides  # a bit for each reagent that lacks a tag of its own
    float doubt  # what repaired readings may have done to the value
    float lasting_doubt  # and what a formula's lost member may be doing
    int32_t doubt_tag
    bint restart  # the buffers hold an outage or a wild reading, and must start afresh
    bint blind
    bint unproven  # good only while the analyser confirms the estimates
    bint unsteady  # the plant is not running as it was learnt, so no witness can be believed
    bint cold  # the buffers are filling
    bint resumed  # after a shutdown
    bint calm  # an outlet shows so little that it may be stuck


cdef inline void lower_to(Verdict* verdict, int grade, int bits, int kind) noexcept nogil:
    if grade < verdict.grade or not verdict.kind:
        verdict.kind = kind + 1
    verdict.grade = min(verdict.grade, grade)
    verdict.bits |= bits


cdef inline void blame(Checked* scan, int grade, int bits, int tag, int kind) noexcept nogil:
    """A suspect instrument outweighs all but a bad scan, since it is the cause of the rest."""
    cdef int weight = 4 * (GOOD - grade) + (1 if kind == HELD or kind == SPIKE else 2 if kind == OUTSIDE else 3)
    if bits & INSTRUMENT_SUSPECT:
        weight = 8 + (weight > 4)
    if tag >= 0 and weight > scan.weight:
        scan.tag, scan.kind, scan.weight = tag, kind, weight
    scan.grade = min(scan.grade, grade)
    scan.bits |= bits


cdef inline int grade_of_hold(const Limits* limits, int64_t scans) noexcept nogil:
    return GOOD if scans <= limits.max_hold or limits.backed else UNCERTAIN if scans < 2 * limits.max_hold else BAD


@cython.final
cdef class Checks:
    """Readings are taken as float32, so that a register and a file give the same bits."""

    cdef readonly bytearray memory, habit_memory, coarse_memory
    cdef readonly int width
    cdef bytearray table
    cdef Limits* limits
    cdef Watch* watches
    cdef Counters* counters
    cdef Stops* stops
    cdef Habit* habits
    cdef uint8_t* round_scans  # by tag, up to COARSE_SCANS
    cdef int64_t warm_up, max_gap, settling, standstill, calm
    cdef int off_quorum, raw_width
    cdef bint limits_doubt  # an analyser will soon show a leap that was real

    def __init__(self, tags, warm_up_scans, max_gap_scans, settling_scans=0, standstill_scans=0, calm_scans=0):
        self.width, self.warm_up, self.max_gap = len(tags), warm_up_scans, max_gap_scans
        self.settling, self.standstill, self.calm = settling_scans, standstill_scans, calm_scans
        self.table = bytearray(self.width * sizeof(Limits))
        self.memory = bytearray(sizeof(Counters) + self.width * sizeof(Watch))
        self.habit_memory = bytearray(sizeof(Stops) + self.width * sizeof(Habit))
        self.coarse_memory = bytearray(self.width)
        self.round_scans = <uint8_t*>address(self.coarse_memory)
        self.limits = <Limits*>address(self.table)
        self.counters = <Counters*>address(self.memory)
        self.watches = <Watch*>(self.counters + 1)
        self.stops = <Stops*>address(self.habit_memory)
        self.habits = <Habit*>(self.stops + 1)
        self.counters.blind, self.raw_width = self.max_gap + 1, self.width
        # One flow that falls to nothing may be its meter.
        self.off_quorum = max(min(sum([tag.off_below is not None for tag in tags]), 2), 1)
        names = [tag.name for tag in tags]
        everything = (-INFINITY, INFINITY)
        cdef Limits* limits
        cdef int place
        for place, tag in enumerate(tags):
            limits = &self.limits[place]
            low, high = tag.range or everything
            limits.low, limits.high = max(low, -SENTINEL), min(high, SENTINEL)
            limits.run_low, limits.run_high = tag.run_when or everything
            limits.envelope_low, limits.envelope_high = tag.envelope or everything
            limits.usual_low, limits.usual_high = tag.envelope or (tag.spike and tag.typical) or everything
            limits.seen_low, limits.seen_high = tag.typical or everything
            limits.rail_low, limits.rail_high = tag.rails or everything
            limits.off_below = -INFINITY if tag.off_below is None else tag.off_below
            limits.spike = INFINITY if tag.spike is None else tag.spike
            limits.grain = 10.0 ** np.ceil(np.log10(4 * tag.noise)) / 2 if tag.noise else 0
            limits.gain, limits.pace, limits.prompt, limits.delay = tag.influence
            limits.frozen, limits.flat = tag.frozen_scans, tag.flat_scans
            limits.recovery, limits.max_hold = tag.recovery_scans, tag.max_hold_scans
            for flag in tag.hold_when:
                limits.flags[limits.flag_count] = names.index(flag)
                limits.flag_count += 1
            limits.flat_is_hold = tag.purges_unflagged or not tag.hold_when
            limits.suspicion = INSTRUMENT_SUSPECT
            limits.sides = 0 if tag.side is None else 1 << tag.side
            limits.substituted, limits.late = tag.substituted, tag.late
            limits.optional, limits.backed = tag.optional, tag.backed
            self.watches[place].last = self.watches[place].unusual = self.habits[place].believed = NAN
            if self.settling and limits.flag_count:  # a purge may have only just ended
                self.watches[place].recovering = limits.recovery
            self.watches[place].earlier = Verdict(NAN, BAD, WARMING_UP, 0)

    cdef inline bint is_held(self, int place, const float* readings, int fault, Verdict* verdict) noexcept nogil:
        cdef Limits* limits = &self.limits[place]
        cdef Watch* watch = &self.watches[place]
        cdef float flag = 0
        cdef int i
        for i in range(limits.flag_count):
            if readings[limits.flags[i]] != 0 and not 0 < fabs(flag) <= SENTINEL:
                flag = readings[limits.flags[i]]
        if 0 < fabs(flag) <= SENTINEL:  # a slow analyser shows the purge until its next update
            watch.recovering = limits.recovery + 1 + (<int64_t>self.habits[place].run if self.settling else 0)
        elif not fault and not limits.distrusted and self.stands_too_long(place, limits.flat):
            if limits.flat_is_hold:
                watch.recovering = limits.recovery + 1
            elif not watch.recovering:  # flat with its flag clear: stuck, not purging
                lower_to(verdict, UNCERTAIN, INPUT_INVALID | ANALYSER_HELD | limits.suspicion, FROZEN)
        # While the flag cannot be read, nobody knows whether the reading is real.
        if (watch.recovering and (not fault or watch.failed <= self.max_gap)) or (flag != 0 and not fault):
            watch.recovering = max(watch.recovering - 1, 0)
            watch.failed = 0
            lower_to(verdict, GOOD, ANALYSER_HELD, HELD)
        if verdict.bits or fault:
            watch.unreal += 1
            if verdict.bits or watch.unreal > limits.max_hold:
                lower_to(verdict, grade_of_hold(limits, watch.unreal), 0, verdict.kind - 1 if verdict.bits else MISSING)
        return verdict.bits != 0

    cdef inline bint stands_too_long(self, int place, int64_t learnt) noexcept nogil:
        """A slow reading has shown how long it stands, and a coarse one that it steps between round numbers."""
        cdef Watch* watch = &self.watches[place]
        if not 0 < learnt <= watch.repeats or watch.repeats < 3 * self.habits[place].run:
            return False
        return self.round_scans[place] < COARSE_SCANS or not self.is_round(place)

    cdef inline bint is_round(self, int place) noexcept nogil:
        cdef double grain = self.limits[place].grain
        cdef double grains = self.watches[place].last / grain if grain and not self.limits[place].max_hold else 0.5
        return fabs(grains - floor(grains + 0.5)) <= 1e-3

    cdef inline void count_round_scans(self, int place) noexcept nogil:
        """As a reading leaves its value. One that was frozen there shows nothing, or a second forcing would pass."""
        if self.is_round(place) and not self.stands_too_long(place, self.limits[place].frozen):
            self.round_scans[place] = min(self.round_scans[place] + self.watches[place].repeats + 1, COARSE_SCANS)
        else:
            self.round_scans[place] = 0

    cdef inline bint is_spike(self, int place, float x) noexcept nogil:
        """A leap is withheld for one scan. If the next reading has not come back, it was the plant's."""
        cdef Limits* limits = &self.limits[place]
        cdef Habit* habit = &self.habits[place]
        cdef Watch* watch = &self.watches[place]
        cdef double change = fabs(x - habit.believed), most = max(limits.spike, SPIKE_STEPS * habit.step)
        cdef int64_t gap = watch.failed + habit.withheld
        cdef bint bridged = limits.max_hold and watch.unreal > watch.failed
        habit.withheld = change > most and not gap and not bridged and not habit.leaping
        habit.leaping = change > most and not habit.withheld
        if habit.withheld:
            self.add_doubt(place, limits.prompt * (most if self.limits_doubt else change), 0)
            return True
        if gap and change > 0:  # when it moved is not known
            self.add_doubt(place, change * min(limits.gain, limits.pace * gap / 2), limits.delay)
        elif change > 0 and not bridged:
            habit.step += HABIT_RATE * (change - habit.step)
        habit.believed = x
        return False

    cdef inline void add_doubt(self, int place, double doubt, int64_t scans) noexcept nogil:
        if doubt > self.stops.doubt:
            self.stops.doubt_tag, self.stops.doubt_scans = place, max(self.stops.doubt_scans, scans + 1)
        self.stops.doubt = sqrt(self.stops.doubt * self.stops.doubt + doubt * doubt)

    cdef inline Verdict judge(self, int place, const float* readings) noexcept nogil:
        cdef Limits* limits = &self.limits[place]
        cdef Watch* watch = &self.watches[place]
        cdef Habit* habit = &self.habits[place]
        cdef float x = readings[place]
        cdef Verdict verdict = Verdict(NAN, GOOD, 0, 0)
        cdef int fault = 0 if limits.low <= x <= limits.high else INPUT_MISSING if isnan(x) else INPUT_INVALID
        if not fault:
            if x == watch.last and limits.rail_low < x < limits.rail_high:
                watch.repeats += 1
            else:
                self.count_round_scans(place)
                if not watch.recovering:  # one long hold must not pass for a habit
                    if self.settling and limits.flag_count and self.stands_too_long(place, limits.flat):
                        watch.recovering = limits.recovery  # it may have been a purge whose flag has failed
                    habit.run += 0.25 * (min(watch.repeats, 4 * habit.run + 8) - habit.run)
                watch.repeats = 0
            watch.last = x
        if limits.max_hold and self.is_held(place, readings, fault, &verdict):
            return verdict
        if fault:
            watch.failed += 1
            if self.settling and limits.flag_count and watch.failed > self.max_gap:
                watch.recovering = limits.recovery
            fault |= INPUT_SUBSTITUTED if limits.substituted else 0
            lower_to(&verdict, UNCERTAIN if limits.substituted else BAD, fault, MISSING if isnan(x) else INVALID)
            return verdict
        if watch.repeats and limits.max_hold and limits.gain and limits.flat <= SLOW_SCANS < 4 * habit.run:
            return verdict  # between the updates of an analyser that has become slow, its bridge knows more
        if self.is_spike(place, x):
            lower_to(&verdict, GOOD, 0, SPIKE)
            return verdict

        verdict.real = x
        watch.failed = watch.unreal = 0
        if limits.distrusted:
            watch.unusual = NAN
            self.stops.doubt = 0 if self.stops.doubt_tag == place else self.stops.doubt
            return verdict
        if limits.usual_low <= x <= limits.usual_high and fabs(x - watch.unusual) > min(
            limits.spike, limits.usual_high - limits.usual_low
        ):
            self.counters.restart |= not limits.optional  # filters would remember it far longer than buffers
        watch.unusual = x if self.is_far(limits.usual_low, limits.usual_high, x) else NAN
        if self.stands_too_long(place, limits.frozen):
            lower_to(&verdict, UNCERTAIN, INPUT_INVALID | INSTRUMENT_SUSPECT, FROZEN)
        if not limits.envelope_low <= x <= limits.envelope_high:
            lower_to(&verdict, GOOD if isnan(watch.unusual) else UNCERTAIN, OUTSIDE_ENVELOPE, OUTSIDE)
        if not limits.run_low <= x <= limits.run_high:
            lower_to(&verdict, BAD, INHIBITED, SHUTDOWN)
        return verdict

    cdef inline bint is_unseen(self, int place, float x) noexcept nogil:
        return x < self.limits[place].seen_low or x > self.limits[place].seen_high

    cdef inline bint is_far(self, float low, float high, float x) noexcept nogil:
        return x < low - FAR_SPANS * (high - low) or x > high + FAR_SPANS * (high - low)

    cdef inline void watch_for_stops(self, const float* readings, Checked* scan) noexcept nogil:
        """A PLC that has stopped leaves every lively tag exactly still; a shutdown takes the flows to nothing."""
        cdef Stops* stops = self.stops
        cdef int place, lively = 0, moved = 0, off = 0, first_lively = -1, first_off = -1
        for place in range(self.width):
            if self.watches[place].last < self.limits[place].off_below:
                off += 1
                first_off = place if first_off < 0 else first_off
            if self.limits[place].grain and not isnan(readings[place]) and not self.limits[place].optional:
                moved += not self.watches[place].repeats
                if not self.limits[place].max_hold or not self.watches[place].recovering:
                    lively += 1
                    first_lively = place if first_lively < 0 else first_lively
        if moved:
            self.counters.restart |= 0 < self.standstill <= stops.still and 2 * moved > lively > 1
            stops.still = 0
        elif lively:
            stops.still += 1
        if 0 < self.standstill <= stops.still and lively:
            scan.weight, scan.unsteady = 0, True
            scan.bits &= ~(INSTRUMENT_SUSPECT | FEEDBACK_SUSPECT)
            blame(scan, UNCERTAIN, INPUT_INVALID, first_lively, STANDSTILL)
            scan.weight = 10
        if off >= self.off_quorum:
            blame(scan, BAD, INHIBITED, first_off, SHUTDOWN)
        if scan.bits & INHIBITED:
            stops.inhibited += 1
            scan.unsteady = True
        elif not scan.blind:
            scan.resumed, stops.inhibited = stops.inhibited > self.max_gap, 0

    cdef Checked step(self, const float* readings, float* real) noexcept nogil:
        cdef Counters* counters = self.counters
        cdef Stops* stops = self.stops
        cdef Limits* limits
        cdef Verdict verdict
        cdef Checked scan
        cdef int place, estimated = 0, lost_member = -1
        cdef int64_t settling
        cdef bint awaited = False
        memset(&scan, 0, sizeof(Checked))
        scan.grade, scan.tag, scan.kind, scan.far_tag = GOOD, -1, NO_FAULT, -1
        stops.doubt_scans -= stops.doubt_scans > 0
        if not stops.doubt_scans:
            stops.doubt = stops.doubt * 0.8 if stops.doubt > 1e-20 else 0
        for place in range(self.width):
            limits, verdict = &self.limits[place], self.judge(place, readings)
            if limits.late:
                verdict, self.watches[place].earlier = self.watches[place].earlier, verdict
            real[place] = verdict.real
            if not verdict.kind and not verdict.bits:
                continue
            if limits.optional:
                lost_member = place if isnan(verdict.real) else lost_member
                continue
            awaited |= verdict.bits == ANALYSER_HELD and verdict.grade == GOOD and not limits.backed
            if verdict.bits & OUTSIDE_ENVELOPE:
                scan.outside, scan.outside_tag = scan.outside + 1, place
                scan.unsteady |= verdict.grade != GOOD and scan.outside > 1
                if verdict.grade == UNCERTAIN and verdict.bits == OUTSIDE_ENVELOPE and scan.far_tag < 0:
                    scan.far_tag, verdict.grade = place, GOOD
                counters.outside = self.calm + 1
            if verdict.grade != GOOD and (limits.sides or limits.backed) and not verdict.bits & INHIBITED:
                scan.lost_sides |= limits.sides
                verdict.grade, scan.unproven = GOOD, True
            elif verdict.bits & INPUT_SUBSTITUTED:
                estimated += 1
            elif isnan(verdict.real) and verdict.bits and not verdict.bits & ANALYSER_HELD:
                scan.blind = True
            # A derived tag comes after its members, and fails by one of them.
            blame(
                &scan, verdict.grade, verdict.bits,
                -1 if not verdict.kind else lost_member if lost_member >= 0 and place >= self.raw_width else place,
                verdict.kind - 1,
            )
        scan.blind |= estimated > 1  # each estimate leans on the other inputs
        self.watch_for_stops(readings, &scan)
        if scan.blind:
            counters.blind += 1
            scan.grade, scan.bits = BAD, scan.bits & ~(INPUT_SUBSTITUTED | ANALYSER_HELD)
            return scan

        if counters.blind > self.max_gap or scan.resumed:
            scan.restart, counters.warm, counters.tainted = True, 0, 0
            if awaited:  # its filters would start from a guess
                counters.blind = self.max_gap + 1
                scan.cold = True
                blame(&scan, BAD, WARMING_UP, -1, NO_FAULT)
                return scan
        elif counters.restart:
            scan.restart, counters.tainted = True, max(self.warm_up, self.settling) + 1
        if scan.restart:
            stops.doubt = 0
        counters.blind, counters.restart = 0, False
        counters.warm += 1
        # In a hold nothing corrects what the start left in the filters.
        settling = self.settling * (HELD_SETTLINGS if scan.bits & ANALYSER_HELD else 1)
        if scan.bits & ANALYSER_HELD and counters.warm <= self.settling:  # so such a scan counts as half
            counters.tainted = max(counters.tainted, self.settling - counters.warm + 1) + counters.warm % 2
        if counters.warm <= max(self.warm_up, settling) or counters.tainted:
            blame(&scan, BAD if counters.warm <= self.warm_up else UNCERTAIN, WARMING_UP, -1, NO_FAULT)
            counters.tainted -= counters.tainted > 0
            scan.cold = counters.warm <= max(self.warm_up, self.settling) or counters.tainted
        if counters.outside:
            counters.outside -= 1
            scan.bits |= OUTSIDE_ENVELOPE
        scan.doubt, scan.doubt_tag = stops.doubt, stops.doubt_tag
        return scan

    def run(self, const float[:, ::1] readings):
        """For many rows: the real readings, the restarts, the grades and the reason bits."""
        if readings.shape[1] != self.width:
            raise ValueError("the rows do not fit the tags")
        count = readings.shape[0]
        arrays = (
            np.empty((count, self.width), np.float32),
            np.empty(count, np.uint8),
            np.empty(count, np.uint8),
            np.empty(count, np.uint16),
        )
        cdef float[:, ::1] real = arrays[0]
        cdef uint8_t[::1] restarts = arrays[1], grades = arrays[2]
        cdef uint16_t[::1] bits = arrays[3]
        cdef Checked checked
        cdef Py_ssize_t row
        with nogil:
            for row in range(readings.shape[0]):
                checked = self.step(&readings[row, 0], &real[row, 0])
                restarts[row], grades[row], bits[row] = checked.restart, checked.grade, checked.bits
        return arrays
