# What the validation knows of each instrument: its witness's word, its standard in health, and its standing now.

cdef struct Expected:
    float reading
    float scale  # of the tolerance, here
    float drift  # how far the level is from its peers', as a share of what is tolerated
    float apart  # the same by other instruments or the mass balance: they vouch for it within ±1


cdef struct Standing:
    int32_t verdict  # the kind of fault, plus 1; 0 while it is trusted
    int32_t moves
    int64_t onset  # scans ago
    int64_t masked, cleared  # the scans that are not to be learnt from lie between these, counted back
    int64_t age, agreed, still, strained  # scans since its last new reading; of agreement; without movement; in doubt
    int64_t absent, returning  # scans without a reading; scans until its peers' witnesses have settled on it again
    int64_t stood  # `still`, as it was before the last few moves
    int64_t count  # of the readings in `anchor`
    double last, step, noise, trend
    float raw, raw_steps[4]  # the newest first, spikes included
    double pending, pending_moved  # a surprise that the next reading must confirm
    int64_t pending_age
    double unshown  # the innovations since a slow reading was last new
    double smooth, anchor, cusum, strain
    double travel, missed  # while it stood still: how far its witness went, and how far they came apart
    double misled  # what its witness has lately missed while it was plainly alive
    double eased  # the disagreement that was left when it was trusted again
    double level  # what was expected at the verdict
    double miss, size  # under suspicion: the smoothed disagreement, and how large the fault is
    bint across_gap, jumped_back, forgiven
    bint settled  # an analyser, suspected at a usual level to which it should come back


cdef struct Instrument:
    int place
    double* strays  # by span, as a broken line: the most that the innovations summed to in health
    int stray_count
    double noise
    int64_t patience
    bint jumps, vital, analyser, controlled
    Standing* now
    Expected* expected
    void* scanner  # of an analyser that may scan
