# What it takes to undo a fault from its onset: the recent scans, and two older copies of all that they taught.

cdef enum:
    CHECKPOINT_SCANS = 60


cdef struct Memory:
    char* start
    size_t size


@cython.final
cdef class UndoLog:
    """Scan n lies in row n mod 2 x CHECKPOINT_SCANS, and each half of the rows has the copy from before it."""

    cdef readonly bytearray memory
    cdef bytearray table
    cdef Memory* taught
    cdef int taught_count, width
    cdef size_t copy_size
    cdef int64_t* scans
    cdef Checked* checks
    cdef float* rows
    cdef char* copies

    def __init__(self, memories, int width):
        self.taught_count, self.width, self.copy_size = len(memories), width, sum(map(len, memories))
        self.table = bytearray(len(memories) * sizeof(Memory))
        self.taught = <Memory*>address(self.table)
        cdef int i
        for i, memory in enumerate(memories):
            self.taught[i] = Memory(address(memory), len(memory))
        self.memory = bytearray(8 + 2 * CHECKPOINT_SCANS * (sizeof(Checked) + 4 * width) + 2 * self.copy_size)
        self.scans = <int64_t*>address(self.memory)
        self.checks = <Checked*>(self.scans + 1)
        self.rows = <float*>(self.checks + 2 * CHECKPOINT_SCANS)
        self.copies = <char*>(self.rows + 2 * CHECKPOINT_SCANS * width)

    cdef inline float* row(self, int64_t scan) noexcept nogil:
        return self.rows + scan % (2 * CHECKPOINT_SCANS) * self.width

    cdef inline Checked* checked(self, int64_t scan) noexcept nogil:
        return self.checks + scan % (2 * CHECKPOINT_SCANS)

    cdef inline void open_entry(self, const Checked* scan, const float* row) noexcept nogil:
        """The newest scan: its checks, the advice before it, and its readings."""
        self.checked(self.scans[0])[0] = scan[0]
        memcpy(self.row(self.scans[0]), row, 4 * self.width)

    cdef inline void close_entry(self) noexcept nogil:
        self.scans[0] += 1

    cdef inline void keep(self, int64_t scan) noexcept nogil:
        """Copies the memories, if a copy is due before this scan."""
        if not scan % CHECKPOINT_SCANS:
            self.exchange(scan, False)

    cdef int64_t go_back(self, int64_t scans) noexcept nogil:
        """Restores the newest copy from before that many scans ago, or else the older. Gives its scan."""
        cdef int64_t now = self.scans[0], newest = now - now % CHECKPOINT_SCANS
        cdef int64_t start = newest if now - scans >= newest else max(newest - CHECKPOINT_SCANS, 0)
        self.exchange(start, True)
        return start

    cdef void exchange(self, int64_t scan, bint restore) noexcept nogil:
        cdef char* copy = self.copies + scan // CHECKPOINT_SCANS % 2 * self.copy_size
        cdef int i
        for i in range(self.taught_count):
            if restore:
                memcpy(self.taught[i].start, copy, self.taught[i].size)
            else:
                memcpy(copy, self.taught[i].start, self.taught[i].size)
            copy += self.taught[i].size
