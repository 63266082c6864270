(* Follows a Fluesense register block, and falls back to the PLC's own signal. IEC 61131-3.

   A block is good only while its quality is 2 AND its two heartbeats are equal and have
   changed within three periods: a gateway that was killed leaves its last good block behind. *)

(* An IEEE 754 float from two registers. It uses arithmetic, because DWORD_TO_REAL copies the
   bits on some PLCs and converts the number on others. *)
FUNCTION FluesenseReal : REAL
VAR_INPUT
    HighWord : WORD;
    LowWord : WORD;
END_VAR
VAR
    Exponent : INT;
    Fraction : REAL;
END_VAR
    Exponent := WORD_TO_INT(SHR(HighWord, 7) AND WORD#16#00FF);
    Fraction := (UINT_TO_REAL(WORD_TO_UINT(HighWord AND WORD#16#007F)) * 65536.0
                 + UINT_TO_REAL(WORD_TO_UINT(LowWord))) / 8388608.0;
    IF Exponent = 0 OR Exponent = 255 THEN
        FluesenseReal := 0.0;
    ELSIF (HighWord AND WORD#16#8000) = WORD#0 THEN
        FluesenseReal := (1.0 + Fraction) * EXPT(REAL#2.0, INT_TO_REAL(Exponent - 127));
    ELSE
        FluesenseReal := -(1.0 + Fraction) * EXPT(REAL#2.0, INT_TO_REAL(Exponent - 127));
    END_IF;
END_FUNCTION


FUNCTION_BLOCK FluesenseFollower
VAR_INPUT
    Enable : BOOL;                      (* the operator's switch *)
    Registers : ARRAY [0..15] OF WORD;  (* the sensor's block, with floats in ABCD order *)
    UseAdvice : BOOL;                   (* TRUE follows the advised flow, FALSE the estimate *)
    Own : REAL;                         (* the PLC's own signal, in the same unit *)
    Authority : REAL;                   (* the most that Signal may differ from Own *)
    Lowest : REAL := 0.0;               (* Fluesense never moves Signal beyond these *)
    Highest : REAL := 1.0E30;
    Period : TIME := T#1s;              (* the model's period *)
    RampS : REAL := 60.0;               (* seconds to hand over, either way *)
    CycleS : REAL := 0.1;               (* seconds between two calls of this block *)
END_VAR
VAR_OUTPUT
    Signal : REAL;                      (* use this in place of Own *)
    Alive : BOOL;                       (* the heartbeat has changed within three periods *)
    Good : BOOL;                        (* the block is good by the rule above *)
    Following : BOOL;                   (* enabled, good and, with UseAdvice, the advice is usable *)
    Limited : BOOL;                     (* Fluesense asks for more than Authority *)
    Share : REAL;                       (* 0 is the PLC's own signal, 1 is Fluesense's *)
END_VAR
VAR CONSTANT
    AT_VALUE : INT := 0;
    AT_QUALITY : INT := 6;
    AT_HEARTBEAT : INT := 8;
    AT_ADVICE : INT := 10;
    AT_ADVICE_USABLE : INT := 12;
    AT_HEARTBEAT_AGAIN : INT := 15;
    QUALITY_GOOD : WORD := 2;
END_VAR
VAR
    Silence : TON;
    LastBeat : WORD;
    HasLastBeat : BOOL;
    Whole : BOOL;
    Beat : BOOL;
    OwnIsNumber : BOOL;
    Place : INT;
    Reach : REAL;
    Trim : REAL;
END_VAR
    (* What lies in memory at the start may be days old, so the first heartbeat is no change.
       Cleared memory is no block, or a driver that clears it at each fault would fake a beat. *)
    Whole := Registers[AT_HEARTBEAT] = Registers[AT_HEARTBEAT_AGAIN]
        AND (Registers[AT_HEARTBEAT] <> WORD#0 OR Registers[AT_QUALITY] <> WORD#0);
    Beat := Whole AND HasLastBeat AND Registers[AT_HEARTBEAT] <> LastBeat;
    IF Whole THEN
        LastBeat := Registers[AT_HEARTBEAT];
        HasLastBeat := TRUE;
    END_IF;
    Silence(IN := NOT Beat, PT := Period + Period + Period);
    Alive := Beat OR (Alive AND NOT Silence.Q);
    Good := Alive AND Whole AND Registers[AT_QUALITY] = QUALITY_GOOD;

    IF UseAdvice THEN
        Place := AT_ADVICE;
    ELSE
        Place := AT_VALUE;
    END_IF;
    OwnIsNumber := ABS(Own) < 1.0E38;  (* no comparison with NaN holds *)
    Following := Enable AND Good AND OwnIsNumber
        AND (NOT UseAdvice OR Registers[AT_ADVICE_USABLE] = WORD#1)
        AND (Registers[Place] AND WORD#16#7F80) <> WORD#16#7F80;  (* neither NaN nor infinite *)

    (* While it hands back, the last trim fades on top of Own, so Own's moves pass at once. *)
    Reach := MAX(Authority, 0.0);
    IF Following THEN
        Trim := FluesenseReal(HighWord := Registers[Place], LowWord := Registers[Place + 1]) - Own;
        Share := MIN(Share + CycleS / MAX(RampS, CycleS, 0.001), 1.0);
    ELSIF OwnIsNumber AND CycleS > 0.0 THEN
        Share := MAX(Share - CycleS / MAX(RampS, CycleS), 0.0);
    ELSE
        Share := 0.0;
    END_IF;
    Limited := Following AND ABS(Trim) > Reach;
    Trim := LIMIT(-Reach, Trim, Reach);
    IF Share > 0.0 THEN
        Signal := LIMIT(MIN(Lowest, Own), Own + Share * Trim, MAX(Highest, Own));
    ELSE
        Signal := Own;
    END_IF;
END_FUNCTION_BLOCK
