# The parts of the simulated plant that must be stepped in order. Concentrations are in mg/Nm3 as NO2,
# gas flows in kNm3/h and reagent flows in kg/h. They can be pickled, so that a running plant can be copied.

from libc cimport math


@cython.final
@cython.auto_pickle(True)
cdef class Lag:
    """A dead time, then a first-order lag with a rate limit. It starts settled on its first input."""

    cdef bytearray line  # of doubles: a memoryview cannot be pickled
    cdef Py_ssize_t place, length
    cdef double share, max_change, level

    def __init__(self, double step_s, double dead_s=0, double lag_s=0, double per_s=math.INFINITY):
        self.length = round(dead_s / step_s) + 1
        self.line = bytearray(self.length * sizeof(double))
        self.share = -math.expm1(-step_s / lag_s) if lag_s else 1
        self.max_change = per_s * step_s
        self.level = math.NAN

    cpdef void settle(self, double level) noexcept:
        cdef Py_ssize_t place
        for place in range(self.length):
            (<double*><char*>self.line)[place] = level
        self.level = level

    cdef inline double push(self, double value) noexcept:
        if math.isnan(self.level):
            self.settle(value)
        cdef double* line = <double*><char*>self.line
        line[self.place] = value
        self.place = self.place + 1 if self.place + 1 < self.length else 0
        cdef double change = self.share * (line[self.place] - self.level)
        self.level += min(max(change, -self.max_change), self.max_change)
        return self.level

    def __call__(self, const double[:] values):
        cdef double[::1] lagged = np.empty(values.shape[0])
        cdef Py_ssize_t row
        for row in range(values.shape[0]):
            lagged[row] = self.push(values[row])
        return lagged.base


# The columns of what drives a dosing loop, and of what it records.
cpdef enum Drive:
    GAS_FLOW, GAS_TEMP, NOX_IN, ACTIVITY
    GAS_FLOW_READ, NOX_IN_READ, INLET_HELD, SETPOINT, TEST_STEP, PERMIT, STICTION, DELIVERY
    PROBE, OUTLET_NOISE, OUTLET_PURGE, OUTLET_DIP
    PRESSURE, MOST_SUPPLY, METER_GAIN, METER_OFFSET, UNEVENNESS, SLIP_GAIN, SLIP_OFFSET

cpdef enum Record:
    REAGENT, OUTLET_TRUE, SLIP, OUTLET_UNPURGED, OUTLET_READ, REAGENT_READ, DEMAND, VALVE, SLIP_READ


@cython.auto_pickle(True)
cdef class Reactor:
    """Turns the gas and a dose (reagent in moles, as mg/Nm3 of NO2) into outlet NOx and unused reagent."""

    cdef readonly double nox_out, slip_ppm
    cdef double streak  # how far the NOx at the outlet's probe is from the duct's mean

    cdef void react(self, const double* drive, double dose, double step_s) noexcept:
        pass

    def settled(self, const double[::1] drive, double dose):
        """The outlet once nothing changes any more."""
        for _ in range(2000):
            self.react(&drive[0], dose, 10)
        return self.nox_out


cdef double MG_NO2_PER_PPM = 2.053
cdef double KELVIN = 273.15


@cython.final
@cython.auto_pickle(True)
cdef class Catalyst(Reactor):
    """Eley-Rideal: ammonia adsorbs on three layers, and NOx from the gas reacts with what is stored."""

    cdef double coverage[3]
    cdef double storage, reactivity

    def __init__(self, double storage, double reactivity):
        self.storage, self.reactivity = storage, reactivity
        self.coverage[:] = [0.6, 0.25, 0.08]

    cdef void react(self, const double* drive, double dose, double step_s) noexcept:
        cdef double flow = drive[<int>GAS_FLOW] / 1000
        cdef double heat = 1 / 623.15 - 1 / (drive[<int>GAS_TEMP] + KELVIN)
        cdef double reaction = self.reactivity * drive[<int>ACTIVITY] * math.exp(6000 * heat) / flow**0.7
        cdef double adsorption = 4 * drive[<int>ACTIVITY] / flow**0.7
        cdef double desorption = 30 * math.exp(5000 * heat)
        cdef int parts = <int>math.ceil(step_s / 2.5), layer
        cdef double pace = flow * step_s / parts / (self.storage * math.exp(-4000 * heat))
        cdef double nox = 0, ammonia = 0, free, balance, passed, left, taken, stiffness
        for _ in range(parts):
            nox, ammonia = drive[<int>NOX_IN], dose
            for layer in range(3):
                free = 1 - self.coverage[layer]
                balance = desorption * self.coverage[layer] / free
                passed = math.exp(-adsorption * free)
                taken = (ammonia - balance) * (1 - passed)
                left = nox * math.exp(-reaction * self.coverage[layer])
                # Linearly implicit, since the first layer settles within seconds.
                stiffness = reaction * left + desorption / (free * free) + adsorption * passed * ammonia
                self.coverage[layer] = min(max(
                    self.coverage[layer] + pace * (taken - nox + left) / (1 + pace * stiffness), 0), 0.99)
                nox, ammonia = left, ammonia - taken
        self.nox_out, self.slip_ppm = nox, ammonia / MG_NO2_PER_PPM


cdef double second_order(double a, double b, double exposure) noexcept:
    """How much of A + B has reacted after `exposure`, the rate constant times the time."""
    cdef double gap = math.fabs(a - b)
    cdef double reach = -math.expm1(-gap * exposure) / gap if gap > 1e-9 else exposure
    return a * b * reach / (1 + min(a, b) * reach)


@cython.final
@cython.auto_pickle(True)
cdef class OzoneDuct(Reactor):
    """Ozone takes NO to NO2 at once, and NO2 to N2O5 slowly; the scrubber absorbs part of one, all of the other.

    The drive's activity is the share of NO2 that the scrubber absorbs.
    """

    cdef double volume_m3, mixing_s

    def __init__(self, double volume_m3, double mixing_s):
        self.volume_m3, self.mixing_s = volume_m3, mixing_s
        self.nox_out = 40

    cdef void react(self, const double* drive, double dose, double step_s) noexcept:
        cdef double kelvin = drive[<int>GAS_TEMP] + KELVIN, expansion = kelvin / KELVIN
        cdef double residence_s = self.volume_m3 * 3.6 / (drive[<int>GAS_FLOW] * expansion)
        cdef double exposure = 1.309e13 / expansion * residence_s  # molecules per cm3 in 1 mg/Nm3, times seconds
        cdef double no = 0.95 * drive[<int>NOX_IN]
        cdef double ozone = dose * math.exp(-0.01 * math.exp((kelvin - 373) / 25) * residence_s)
        cdef double oxidised = second_order(no, ozone, 3.0e-12 * math.exp(-1500 / kelvin) * exposure)
        cdef double no2 = drive[<int>NOX_IN] - no + oxidised
        ozone -= oxidised
        cdef double pairs = second_order(no2 / 2, ozone, 2 * 1.2e-13 * math.exp(-2450 / kelvin) * exposure)
        cdef double n2o5 = 2 * pairs / (1 + math.exp((kelvin - 408) / 6))  # it falls apart above 130 C
        cdef double left = no - oxidised + (no2 - n2o5) * (1 - drive[<int>ACTIVITY]) + 0.02 * n2o5
        self.nox_out += (left - self.nox_out) * -math.expm1(-step_s / self.mixing_s)
        self.slip_ppm = (ozone - pairs) / MG_NO2_PER_PPM


@cython.final
@cython.auto_pickle(True)
cdef class Streaks(Reactor):
    """Uneven mixing: half of the gas gets more than its share of the reagent, and half gets less.

    At a `probe_place` of 1 the outlet's probe sits in the rich half, and at -1 in the lean one.
    """

    cdef Reactor rich, lean
    cdef double probe_place

    def __init__(self, Reactor rich, Reactor lean, double probe_place):
        self.rich, self.lean, self.probe_place = rich, lean, probe_place

    cdef void react(self, const double* drive, double dose, double step_s) noexcept:
        self.rich.react(drive, dose * (1 + drive[<int>UNEVENNESS]), step_s)
        self.lean.react(drive, dose * (1 - drive[<int>UNEVENNESS]), step_s)
        self.nox_out = (self.rich.nox_out + self.lean.nox_out) / 2
        self.slip_ppm = (self.rich.slip_ppm + self.lean.slip_ppm) / 2
        self.streak = self.probe_place * (self.rich.nox_out - self.nox_out)


cdef double MOST_FLOW_TRIM = 0.2  # of the full flow


@cython.final
@cython.auto_pickle(True)
cdef class SupplyLine:
    """From the PLC's demand to the meter: a flow controller, a valve that sticks, and the supply's lag."""

    cdef Lag lag
    cdef double least, most, gain, integral_share, trim, stem, reading

    def __init__(self, line, double step_s):
        self.lag, self.least, self.most = Lag(step_s, 0, line.valve_lag_s), line.supply.least_flow, line.max_flow
        self.gain, self.integral_share = line.supply.flow_gain, step_s / line.supply.flow_integral_s
        self.reading = math.NAN

    cdef double deliver(self, const double* drive, double* record, double demand) noexcept:
        demand = min(max(demand, self.least), self.most)
        cdef double error = demand - self.reading if drive[<int>PERMIT] and not math.isnan(self.reading) else 0
        cdef double wanted = demand + self.gain * error + self.trim
        cdef double order = min(max(wanted, self.least), self.most), reach = MOST_FLOW_TRIM * self.most
        if (wanted - order) * error <= 0:
            self.trim = min(max(self.trim + self.integral_share * error, -reach), reach)
        if math.fabs(order - self.stem) >= drive[<int>STICTION]:
            self.stem = order
        cdef double offered = min(self.stem * drive[<int>PRESSURE], drive[<int>MOST_SUPPLY])
        cdef double flow = self.lag.push(offered * drive[<int>PERMIT])
        self.reading = flow * drive[<int>METER_GAIN] + drive[<int>METER_OFFSET]
        record[<int>REAGENT], record[<int>REAGENT_READ] = flow, self.reading
        record[<int>DEMAND], record[<int>VALVE] = demand, 100 * self.stem / self.most
        return flow


@cython.final
@cython.auto_pickle(True)
cdef class OutletAnalyser:
    """Late and noisy; it holds its reading through a purge, and dips afterwards."""

    cdef Lag line
    cdef double reading

    def __init__(self, analyser, double step_s):
        self.line = Lag(step_s, analyser.dead_s, analyser.lag_s)

    cdef void sample(self, const double* drive, double* record, double nox, double streak) noexcept:
        cdef double unpurged = max(self.line.push(nox + streak) * drive[<int>PROBE] + drive[<int>OUTLET_NOISE], 0)
        if not drive[<int>OUTLET_PURGE]:
            self.reading = unpurged * (1 - drive[<int>OUTLET_DIP])
        record[<int>OUTLET_TRUE], record[<int>OUTLET_UNPURGED] = nox, unpurged
        record[<int>OUTLET_READ] = self.reading


cdef inline bint is_held(const double* drive) noexcept:
    return drive[<int>OUTLET_PURGE] or drive[<int>OUTLET_DIP]


@cython.final
@cython.auto_pickle(True)
cdef class DosingLoop:
    """A reactor with its valve, outlet analyser and the plant's own feed-forward and PID trim."""

    cdef Reactor reactor
    cdef OutletAnalyser analyser
    cdef SupplyLine supply
    cdef Lag transport, forward_lag, inlet_lag, error_lag, usual_inlet, gas_filter, inlet_filter, error_filter
    cdef double step_s, kg_per_kg, feed_forward, lead, inlet_lead, per_degree, usual_c
    cdef double gain, integral_s, derivative
    cdef double trim, error, scale, proportional, inlet, shift
    cdef bint removal_only, tracking
    cdef readonly double own  # the flow that the plant's own control asks for
    cdef readonly double base  # its feed-forward alone, which tracks nothing

    def __init__(self, Reactor reactor, line, tuning, double step_s):
        self.reactor, self.step_s = reactor, step_s
        self.kg_per_kg, self.removal_only = line.kg_per_kg, line.removal_only
        self.supply = SupplyLine(line, step_s)
        self.transport = Lag(step_s, line.dead_s, line.supply.after_meter_s)
        self.analyser = OutletAnalyser(line.outlet, step_s)
        self.forward_lag, self.inlet_lag, self.error_lag = [Lag(step_s, 0, tuning.washout_s) for _ in range(3)]
        self.gas_filter, self.inlet_filter, self.error_filter = [Lag(step_s, 0, tuning.filter_s) for _ in range(3)]
        self.usual_inlet = Lag(step_s, 0, 3600)
        self.feed_forward, self.gain, self.integral_s = tuning.feed_forward, tuning.gain, tuning.integral_s
        self.lead, self.derivative = tuning.lead_s / tuning.washout_s, tuning.derivative_s / tuning.washout_s
        self.inlet_lead = tuning.inlet_lead_s / tuning.washout_s
        self.per_degree, self.usual_c = tuning.per_degree, tuning.usual_c
        self.own = math.NAN

    def run(self, const double[:, ::1] drives, double[:, ::1] records):
        """Steps through the rows under the plant's own control, with healthy instruments."""
        cdef Py_ssize_t row
        for row in range(drives.shape[0]):
            self.step(&drives[row, 0], &records[row, 0])

    def dose(self, const double[::1] drive, double[::1] record, double demand):
        """The first half of a step: the plant at the flow `demand`, or at its own if that is NaN."""
        self.tracking = not math.isnan(demand)
        self.advance(&drive[0], &record[0], self.own if math.isnan(demand) else demand)

    def react_to(self, const double[::1] drive, double gas_flow, double inlet, double outlet, double flow):
        """The second half: its own control, on these readings. It does without one that is NaN."""
        self.supply.reading = flow
        if not drive[<int>INLET_HELD]:
            self.inlet = self.usual_inlet.level if math.isnan(inlet) else inlet
        self.control(&drive[0], gas_flow, outlet)

    def track(self, double flow, double share):
        """Draws the integral term by `share` toward the flow that something else has set."""
        if self.scale > 0:
            self.trim += (flow - self.own) / self.scale * share

    cdef void step(self, const double* drive, double* record) noexcept:
        self.inlet = drive[<int>NOX_IN_READ]
        if math.isnan(self.own):
            self.control(drive, drive[<int>GAS_FLOW_READ], math.NAN)
        self.advance(drive, record, self.own)
        self.control(drive, drive[<int>GAS_FLOW_READ], record[<int>OUTLET_READ])

    cdef void advance(self, const double* drive, double* record, double demand) noexcept:
        cdef double arriving = self.transport.push(self.supply.deliver(drive, record, demand)) * drive[<int>DELIVERY]
        self.reactor.react(drive, arriving * 1000 / (self.kg_per_kg * drive[<int>GAS_FLOW]), self.step_s)
        self.analyser.sample(drive, record, self.reactor.nox_out, self.reactor.streak)
        record[<int>SLIP] = self.reactor.slip_ppm
        record[<int>SLIP_READ] = max(self.reactor.slip_ppm * drive[<int>SLIP_GAIN] + drive[<int>SLIP_OFFSET], 0)

    cdef void control(self, const double* drive, double gas_flow, double outlet) noexcept:
        cdef double setpoint = drive[<int>SETPOINT] + self.shift
        if math.isnan(outlet) or not drive[<int>PERMIT]:
            self.error = 0
        elif not is_held(drive):
            self.error = self.error_filter.push(outlet - setpoint)
        if not math.isnan(gas_flow):
            self.scale = self.kg_per_kg * self.gas_filter.push(gas_flow) / 1000  # kg/h that react with 1 mg/Nm3
        if drive[<int>PERMIT]:
            self.usual_inlet.push(self.inlet)
        cdef double inlet = self.inlet_filter.push(self.inlet)
        cdef double scale = self.scale * (1 + self.per_degree * (drive[<int>GAS_TEMP] - self.usual_c))
        cdef double forward = scale * (inlet - self.removal_only * setpoint)
        self.base = self.feed_forward * forward
        forward += self.lead * (forward - self.forward_lag.push(forward))
        forward += self.inlet_lead * scale * (inlet - self.inlet_lag.push(inlet))
        cdef double error = self.error + self.derivative * (self.error - self.error_lag.push(self.error))
        if drive[<int>TEST_STEP]:  # the feedback is in manual
            self.own = self.feed_forward * forward * (1 + drive[<int>TEST_STEP])
            self.own += self.scale * (self.trim + self.proportional)
            return
        self.proportional = self.gain * error
        cdef double wanted = self.feed_forward * forward + self.scale * (self.trim + self.proportional)
        self.own = min(max(wanted, self.supply.least), self.supply.most)
        if (self.own == wanted or (wanted - self.own) * self.error < 0) and not is_held(drive):
            self.trim += self.gain * self.error * self.step_s / self.integral_s


cdef double MOST_SHIFT = 20
cdef double CASCADE_TRACKING_S = 1800


@cython.final
@cython.auto_pickle(True)
cdef class StackCascade:
    """Reactors side by side, whose gas mixes on its way to the stack, and a PI that shifts their set points.

    Its drives and records are steps x (the sides, then the stack) x columns.
    """

    cdef list sides
    cdef OutletAnalyser analyser
    cdef double step_s, gain, integral_s, trim, error
    cdef bint tracks

    def __init__(self, list sides, stack, double step_s):
        self.sides, self.step_s, self.gain, self.integral_s = sides, step_s, stack.gain, stack.integral_s
        self.analyser, self.tracks = OutletAnalyser(stack.analyser, step_s), stack.tracks

    def run(self, const double[:, :, ::1] drives, double[:, :, ::1] records):
        """Steps through the rows under the plant's own control, with healthy instruments."""
        cdef Py_ssize_t row, side, stack = len(self.sides)
        for row in range(drives.shape[0]):
            for side in range(stack):
                (<DosingLoop>self.sides[side]).step(&drives[row, side, 0], &records[row, side, 0])
            self.mix(drives[row], records[row])
            self.control(&drives[row, stack, 0], records[row, stack, <int>OUTLET_READ])

    cpdef void mix(self, const double[:, ::1] drive, double[:, ::1] record) noexcept:
        cdef Py_ssize_t side, stack = len(self.sides)
        cdef double gas_flow = 0, nox = 0, slip = 0, reagent = 0
        for side in range(stack):
            gas_flow += drive[side, <int>GAS_FLOW]
            nox += drive[side, <int>GAS_FLOW] * record[side, <int>OUTLET_TRUE]
            slip += drive[side, <int>GAS_FLOW] * record[side, <int>SLIP]
            reagent += record[side, <int>REAGENT]
        self.analyser.sample(&drive[stack, 0], &record[stack, 0], nox / gas_flow, 0)
        record[stack, <int>REAGENT], record[stack, <int>SLIP] = reagent, slip / gas_flow

    def react_to(self, const double[::1] drive, double reading):
        self.control(&drive[0], reading)

    cdef double sides_error(self) noexcept:
        cdef double total = 0
        for side in self.sides:
            total += (<DosingLoop>side).error
        return total / len(self.sides)

    cdef void control(self, const double* drive, double reading) noexcept:
        cdef Py_ssize_t last = len(self.sides) - 1
        if math.isnan(reading) or not drive[<int>PERMIT]:
            self.error = 0
        elif not is_held(drive):
            self.error = drive[<int>SETPOINT] - reading
            if self.tracks and (<DosingLoop>self.sides[0]).tracking and (<DosingLoop>self.sides[last]).tracking:
                self.trim += (self.sides_error() + self.error) * self.step_s / CASCADE_TRACKING_S
            else:
                self.trim += self.gain * self.error * self.step_s / self.integral_s
            self.trim = min(max(self.trim, -MOST_SHIFT), MOST_SHIFT)
        for side in self.sides:
            (<DosingLoop>side).shift = min(max(self.trim + self.gain * self.error, -MOST_SHIFT), MOST_SHIFT)
