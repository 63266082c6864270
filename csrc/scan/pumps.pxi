# Which pumps should run: the cheapest set that keeps the limit. The advised set is judged as if it ran, and
# stays until it is unsafe or a cheaper one has had room for a while, so that ignored advice is steady too.

# Shares of the allowed outlet, under which the upper end of a set's interval must lie. What is allowed has a
# margin of its own, and falls as soon as the readings pass it, so the set that runs may come closest.
cdef double ROOM_TO_CHOOSE = 0.95, ROOM_WITH_NO_SPARE = 0.92, ROOM_TO_STOP = 1, ROOM_TO_KEEP = 1.05
cdef double CHEAPER_FOR_S = 600, UNSAFE_FOR_S = 90, SPIN_UP_S = 60
cdef double PAYBACK_H = 4  # a start must pay for itself in this time
cdef double LEAST_GAIN_KW = 1, RUN_SCALE_S = 30 * 86400  # run hours weigh less than this, so that they only break ties
cdef double SHUNNED_S = 86400, SHUNNED_KW = 1e5


cdef struct Course:
    int wanted, running  # the advised set, and the one that ran in the scan before; -1 before the first
    double cheaper_s, unsafe_s


cdef struct Situation:
    const Sensed* sensed
    int running, free  # `free` may be switched now
    double ph, allowed
    bint fresh  # this scan's readings are all real, and have been sound for a while


@cython.final
cdef class PumpChoice:
    cdef readonly bytearray memory
    cdef Course* course
    cdef Tower tower
    cdef Motors motors
    cdef double kw[MAX_REAGENTS]
    cdef double start_kw, period_s
    cdef int count, least

    def __init__(self, absorber, Tower tower, Motors motors, double period_s):
        self.tower, self.motors, self.period_s = tower, motors, period_s
        self.count, self.least = len(absorber.pumps), absorber.least_running
        self.start_kw = absorber.price_start / absorber.price_kwh / PAYBACK_H
        for place, pump in enumerate(absorber.pumps):
            self.kw[<int>place] = pump.kw
        self.memory = bytearray(sizeof(Course))
        self.course = <Course*>address(self.memory)
        self.course.wanted = self.course.running = -1

    cdef inline double cost(self, const Situation* now, int pumps) noexcept nogil:
        """In kW. A motor's start costs the more, the fewer it has left."""
        cdef Motor* motor
        cdef double cost = 0
        cdef int i
        for i in range(self.count):
            motor = &self.motors.each[i]
            if pumps >> i & 1:
                cost += self.kw[i] + LEAST_GAIN_KW / MAX_REAGENTS * motor.run_s / (motor.run_s + RUN_SCALE_S)
                if not now.running >> i & 1:
                    cost += self.start_kw * (1 + (self.motors.starts_left(i) == 1)) + SHUNNED_KW * (motor.shunned_s > 0)
        return cost

    cdef inline double usage(self, const Situation* now, int pumps) noexcept nogil:
        """The most that the outlet may settle at, as a share of what is allowed."""
        if count_of(pumps) < self.least:
            return INFINITY
        return self.tower.settle(now.sensed, pumps, now.ph, 0).upper / now.allowed

    cdef inline bint has_room(self, const Situation* now, int pumps) noexcept nogil:
        cdef bint spare = now.free & ~now.running & ~pumps or not now.running & ~pumps
        return self.usage(now, pumps) < (ROOM_TO_CHOOSE if spare else ROOM_WITH_NO_SPARE)

    cdef inline bint keeps_reserve(self, const Situation* now, int pumps) noexcept nogil:
        """It stops at most one pump, which could be started again; a swap takes no motor's last start."""
        cdef int stops = now.running & ~pumps, i
        for i in range(self.count if stops else 0):
            if (pumps ^ now.running) >> i & 1 and self.motors.starts_left(i) <= pumps >> i & 1:
                return False
        return count_of(stops) <= now.fresh

    cdef inline int cheapest_with_room(self, const Situation* now, double below) noexcept nogil:
        """-1 if none costs less than that."""
        cdef int best = -1, pumps
        cdef double cost
        for pumps in range(1 << self.count):
            if not (pumps ^ now.running) & ~now.free and self.keeps_reserve(now, pumps):
                cost = self.cost(now, pumps)
                if cost < below and self.has_room(now, pumps):
                    best, below = pumps, cost
        return best

    cdef inline void notice_switches(self, int running, bint advised) noexcept nogil:
        """In every scan. A switch that was not advised ends the advice that stood."""
        cdef Course* course = self.course
        cdef int i, unasked = (running ^ course.running) & (running ^ course.wanted)
        if course.running < 0 or unasked:
            for i in range(self.count if advised and course.running >= 0 else 0):
                if (unasked & ~running) >> i & 1:
                    self.motors.each[i].shunned_s = SHUNNED_S
            course.wanted, course.cheaper_s, course.unsafe_s = running, 0, UNSAFE_FOR_S
        course.running = running

    cdef inline void decide(self, const Situation* now) noexcept nogil:
        cdef Course* course = self.course
        cdef int better
        if (course.wanted ^ now.running) & ~now.free or (
            now.running & ~course.wanted and not self.usage(now, course.wanted) < ROOM_TO_STOP
        ):
            course.wanted, course.unsafe_s = now.running, UNSAFE_FOR_S
        if self.usage(now, course.wanted) > ROOM_TO_KEEP:
            course.cheaper_s, course.unsafe_s = 0, course.unsafe_s + self.period_s
            if course.unsafe_s >= UNSAFE_FOR_S:
                better = self.cheapest_with_room(now, INFINITY)
                course.wanted = better if better >= 0 else now.running | now.free
            return
        course.unsafe_s = 0
        if not now.fresh:
            return
        better = self.cheapest_with_room(now, self.cost(now, course.wanted) - LEAST_GAIN_KW)
        course.cheaper_s = course.cheaper_s + self.period_s if better >= 0 else 0
        if course.cheaper_s >= CHEAPER_FOR_S:
            course.wanted, course.cheaper_s = better, 0

    cdef inline int next_step(self, int running, bint may_stop) noexcept nogil:
        """The wanted set, but with no stop until all of it has come up to speed."""
        cdef int wanted = self.course.wanted, i
        for i in range(self.count):
            if wanted >> i & 1 and (not running >> i & 1 or self.motors.each[i].since_s < SPIN_UP_S):
                may_stop = False
        return wanted if may_stop else wanted | running
