# Holds each estimate until the analyser reaches its time: to keep the interval honest, to notice drift, and to
# know whether the analyser confirms the model.

cdef double MISS_RATE = 0.1
cdef double ADAPTATION = 0.01
cdef double LEAST_SCALE = 0.25, MOST_SCALE = 20
cdef double DRIFT_MEMORY_S = 2 * 86400, LEAST_DRIFT_MEMORY_SCANS = 2000
cdef double DRIFT_LIMIT = 1.2
cdef double RECENT_RATE = 0.2
cdef int EXCUSES = ANALYSER_HELD | INPUT_INVALID | INPUT_SUBSTITUTED | OUTSIDE_ENVELOPE | WARMING_UP


cdef struct Forecast:
    double value, half_width
    bint excused  # by a purge or a faulty input, so that its error is no drift


cdef struct Record:
    double scale
    double drift
    uint64_t now


cdef struct Confirmation:
    double recent  # the error
    int64_t wanted  # readings that must yet confirm the model
    bint compared, restarted


@cython.final
cdef class Interval:
    """Scales the trained width by quantile tracking, so that one real reading in ten falls outside."""

    cdef readonly bytearray memory, confirmation_memory
    cdef Record* record
    cdef Confirmation* confirmation
    cdef Forecast* pending
    cdef int lead
    cdef int64_t calm
    cdef bint feedback
    cdef double expected_error, drift_rate, tolerance

    def __init__(self, manifest):
        self.lead, self.calm, self.feedback = max(manifest.horizon_scans, 1), manifest.calm_scans, manifest.feedback
        self.expected_error, self.tolerance = manifest.expected_error, manifest.tolerance or INFINITY
        self.drift_rate = 1 / max(DRIFT_MEMORY_S / (manifest.period_s or 1), LEAST_DRIFT_MEMORY_SCANS)
        self.memory = bytearray(sizeof(Record) + self.lead * sizeof(Forecast))
        self.confirmation_memory = bytearray(sizeof(Confirmation))
        self.record = <Record*>address(self.memory)
        self.pending = <Forecast*>(self.record + 1)
        self.confirmation = <Confirmation*>address(self.confirmation_memory)
        self.record.scale = 1
        self.record.drift = 1 if manifest.feedback and self.expected_error > 0 else NAN

    cdef inline bint resuming(self) noexcept nogil:
        """Since a shutdown, the analyser has yet to confirm the model."""
        return self.confirmation.restarted

    cdef inline bint starting_up(self) noexcept nogil:
        """Since a shutdown, no reading has yet agreed with the model."""
        return self.confirmation.restarted and self.confirmation.wanted > 5 * self.calm

    cdef inline void compare(self, double reading, const Forecast* due) noexcept nogil:
        cdef Record* record = self.record
        cdef Confirmation* confirmation = self.confirmation
        cdef double error = fabs(reading - due.value), tolerance = fmax(self.tolerance * fmax(record.scale, 1), 2 * due.half_width)
        if not isfinite(error):
            return
        record.scale *= 1 + ADAPTATION * ((error > due.half_width) - MISS_RATE)
        record.scale = min(max(record.scale, LEAST_SCALE), MOST_SCALE)
        if not due.excused and not confirmation.restarted:
            # Capped, so that one upset of the analyser does not pass for lasting drift.
            record.drift += self.drift_rate * (min(error / self.expected_error, 10) - record.drift)
        confirmation.compared = True
        confirmation.recent += RECENT_RATE * (error - confirmation.recent)
        if confirmation.recent > tolerance:
            confirmation.wanted = 5 * self.calm + 1
        elif confirmation.wanted and confirmation.recent < tolerance / 2:
            confirmation.wanted -= 1
        confirmation.restarted &= confirmation.wanted > 0

    cdef inline void step(self, Result* result, double half_width, Checked* scan) noexcept nogil:
        cdef Confirmation* confirmation = self.confirmation
        cdef int i
        if scan.restart:
            for i in range(self.lead):
                self.pending[i].value = NAN
        if scan.resumed and self.feedback:
            confirmation.wanted, confirmation.restarted = 5 * self.calm + 1, True
        self.record.now += 1
        cdef Forecast* due = &self.pending[self.record.now % self.lead]
        self.compare(result.reading, due)
        if (scan.unproven or scan.bits & OUTSIDE_ENVELOPE) and (confirmation.wanted or not self.feedback):
            blame(scan, UNCERTAIN, 0, -1, NO_FAULT)
        if confirmation.restarted:
            blame(scan, UNCERTAIN, WARMING_UP, -1, NO_FAULT)
        if scan.doubt + scan.lasting_doubt > self.tolerance:
            blame(scan, UNCERTAIN, INPUT_SUBSTITUTED, scan.doubt_tag, MISSING if scan.lasting_doubt else SPIKE)
        if self.record.drift > DRIFT_LIMIT:
            scan.bits |= RETRAINING_DUE
        half_width = sqrt((half_width * self.record.scale) ** 2 + <double>scan.doubt * scan.doubt)
        due[0] = Forecast(result.value, half_width, scan.bits & EXCUSES)
        half_width += scan.lasting_doubt  # or the tracking would, in time, take it back
        result.lower, result.upper = result.value - half_width, result.value + half_width
