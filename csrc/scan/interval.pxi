# Holds each estimate until the analyser reaches its time, to keep the interval honest and to notice drift.

cdef double MISS_RATE = 0.1
cdef double ADAPTATION = 0.01
cdef double LEAST_SCALE = 0.25, MOST_SCALE = 20
cdef double DRIFT_MEMORY_S = 2 * 86400, LEAST_DRIFT_MEMORY_SCANS = 2000
cdef double DRIFT_LIMIT = 1.2


cdef struct Forecast:
    double value, half_width
    bint excused  # by a purge or a faulty input, so that its error is no drift


cdef struct Record:
    double scale
    double drift
    uint64_t now


@cython.final
cdef class Interval:
    """Scales the trained width by quantile tracking, so that one real reading in ten falls outside."""

    cdef readonly bytearray memory
    cdef Record* record
    cdef Forecast* pending
    cdef int lead
    cdef double expected_error, drift_rate

    def __init__(self, manifest):
        self.lead = max(manifest.horizon_scans, 1)
        self.expected_error = manifest.expected_error
        self.drift_rate = 1 / max(DRIFT_MEMORY_S / (manifest.period_s or 1), LEAST_DRIFT_MEMORY_SCANS)
        self.memory = bytearray(sizeof(Record) + self.lead * sizeof(Forecast))
        self.record = <Record*>address(self.memory)
        self.pending = <Forecast*>(self.record + 1)
        self.record.scale = 1
        self.record.drift = 1 if manifest.feedback and self.expected_error > 0 else NAN

    cdef inline void step(self, Result* result, double half_width, bint restart) noexcept nogil:
        cdef Record* record = self.record
        cdef int i
        if restart:
            for i in range(self.lead):
                self.pending[i].value = NAN
        record.now += 1
        cdef Forecast* due = &self.pending[record.now % self.lead]
        cdef double error = fabs(result.reading - due.value)
        if isfinite(error):
            record.scale *= 1 + ADAPTATION * ((error > due.half_width) - MISS_RATE)
            record.scale = min(max(record.scale, LEAST_SCALE), MOST_SCALE)
            if not due.excused:
                # Capped, so that one upset of the analyser does not pass for lasting drift.
                record.drift += self.drift_rate * (min(error / self.expected_error, 10) - record.drift)
        if record.drift > DRIFT_LIMIT:
            result.bits |= RETRAINING_DUE
        half_width *= record.scale
        result.lower, result.upper = result.value - half_width, result.value + half_width
        due[0] = Forecast(result.value, half_width, result.bits & (ANALYSER_HELD | INPUT_INVALID | INPUT_SUBSTITUTED))
