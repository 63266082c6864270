# The pumps' motors: which of them run, and when each may next be switched. Nothing here is ever undone.

cdef enum:
    MOST_STARTS = 24

cdef double DAY_OF_STARTS_S = 86400, LONG_AGO_S = 1e9

Timer = namedtuple("Timer", "running since_s unseen_s run_s shunned_s starts_ago_s")


cdef struct Motor:
    int64_t running  # -1 until its tag has been read
    double since_s  # its last switch; for a motor that was found running, since it was found
    double unseen_s  # since its tag was last read
    double run_s  # in all
    double shunned_s  # for how much longer it is the last choice, having stopped against the advice
    double starts_ago_s[MOST_STARTS]  # the newest first


@cython.final
cdef class Motors:
    cdef readonly bytearray memory
    cdef Motor* each
    cdef tuple names
    cdef int count, starts_a_day
    cdef double min_run_s, min_rest_s

    def __init__(self, absorber):
        self.names, self.count = tuple([pump.tag for pump in absorber.pumps]), len(absorber.pumps)
        self.min_run_s, self.min_rest_s, self.starts_a_day = absorber.min_run_s, absorber.min_rest_s, absorber.starts_a_day
        self.memory = bytearray(self.count * sizeof(Motor))
        self.each = <Motor*>address(self.memory)
        self.timers = dict.fromkeys(self.names, Timer(-1, 0, 0, 0, 0, ()))

    @property
    def timers(self):
        """By pump. Setting them passes over the pumps that are not this absorber's."""
        cdef Motor* motor
        timers = {}
        for place, name in enumerate(self.names):
            motor = &self.each[<int>place]
            starts = tuple([ago for ago in motor.starts_ago_s if ago <= DAY_OF_STARTS_S])
            timers[name] = Timer(motor.running, motor.since_s, motor.unseen_s, motor.run_s, motor.shunned_s, starts)
        return timers

    @timers.setter
    def timers(self, timers):
        cdef Motor* motor
        for place, name in enumerate(self.names):
            if name in timers:
                motor = &self.each[<int>place]
                motor.running, motor.since_s, motor.unseen_s, motor.run_s, motor.shunned_s, starts = timers[name]
                motor.starts_ago_s = [*starts, *[LONG_AGO_S] * MOST_STARTS][:MOST_STARTS]

    def pause(self, double seconds, bint at_least=False):
        """Time in which no tag was read; `at_least` if it may have been any longer."""
        cdef int i
        self.age(fmax(seconds, 0))
        for i in range(self.count if at_least else 0):
            self.each[i].unseen_s = LONG_AGO_S

    cdef inline void age(self, double seconds) noexcept nogil:
        cdef Motor* motor
        cdef int i, start
        for i in range(self.count):
            motor = &self.each[i]
            motor.since_s += seconds
            motor.unseen_s += seconds
            motor.shunned_s = fmax(motor.shunned_s - seconds, 0)
            for start in range(MOST_STARTS):
                motor.starts_ago_s[start] += seconds

    cdef inline void watch(self, int place, bint running, double period_s) noexcept nogil:
        """A switch is dated when it is first seen, which is never too early."""
        cdef Motor* motor = &self.each[place]
        cdef int start
        if motor.running < 0:
            motor.since_s = 0 if running else LONG_AGO_S
        elif running != motor.running:
            motor.since_s = 0
            for start in range(MOST_STARTS - 1 if running else -1, -1, -1):
                motor.starts_ago_s[start] = motor.starts_ago_s[start - 1] if start else 0
        elif running and motor.unseen_s > fmax(self.min_rest_s, 2 * period_s):  # it may have rested meanwhile
            motor.since_s = 0
        motor.running, motor.unseen_s = running, 0
        if running:
            motor.run_s, motor.shunned_s = motor.run_s + period_s, 0

    cdef inline int starts_left(self, int place) noexcept nogil:
        cdef int used = 0
        while used < self.starts_a_day and self.each[place].starts_ago_s[used] <= DAY_OF_STARTS_S:
            used += 1
        return self.starts_a_day - used

    cdef inline double wait_s(self, int place) noexcept nogil:
        """Until it may be switched; below 0 once it may."""
        cdef Motor* motor = &self.each[place]
        if motor.running:
            return self.min_run_s - motor.since_s
        return fmax(self.min_rest_s - motor.since_s, DAY_OF_STARTS_S - motor.starts_ago_s[self.starts_a_day - 1])
