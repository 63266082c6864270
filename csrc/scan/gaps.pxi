# A short gap in the readings is filled by linear interpolation once it has ended, so that the filters see no step.

cdef inline int gap_before(UndoLog undo, const Checked* scan) noexcept nogil:
    """The scans of a bridged gap that has just ended. Holding the last readings will do for a single one."""
    cdef int64_t now = undo.scans[0], longest = min(now, <int>CHECKPOINT_SCANS)
    cdef int gap = 0
    if scan.blind or scan.cold or scan.unsteady:
        return 0
    while gap < longest and undo.checked(now - gap - 1).blind:
        gap += 1
    return gap if 1 < gap < longest else 0


cdef inline int fill_gap(UndoLog undo, Diagnosis diagnosis, const Checked* scan) noexcept nogil:
    """In the log's rows. Gives how many scans to do again."""
    cdef int64_t now = undo.scans[0]
    cdef int gap = gap_before(undo, scan) if diagnosis.fills_gaps else 0, ago, place
    cdef float first, last
    cdef float* reading
    for place in range(undo.width - MAX_REAGENTS if gap else 0):
        first, last = undo.row(now - gap - 1)[MAX_REAGENTS + place], undo.row(now)[MAX_REAGENTS + place]
        for ago in range(1, 1 if diagnosis.doubts(place) else gap + 1):
            reading = &undo.row(now - ago)[MAX_REAGENTS + place]
            reading[0] = last + (first - last) * ago / (gap + 1) if isnan(reading[0]) else reading[0]
    for ago in range(1, gap + 1):
        undo.checked(now - ago).blind = False
    return gap
