(* Follows a Fluesense register block, and falls back to the PLC's own signal. IEC 61131-3.

   A block is good only while its quality is 2 AND its two heartbeats are equal and have
   changed within three periods: a gateway that was killed leaves its last good block behind. *)

(* An IEEE 754 float from two registers. It uses arithmetic, because DWORD_TO_REAL copies the
   bits on some PLCs and converts the number on others. NaN, infinity and anything as absurd
   become 1.0E30, so that no later step can raise a floating-point exception. *)
FUNCTION FluesenseReal : REAL
VAR_INPUT
    FirstWord : WORD;
    SecondWord : WORD;
    Order : STRING;
END_VAR
VAR
    HighWord : WORD;
    LowWord : WORD;
    Exponent : INT;
    Number : REAL;
END_VAR
    IF Order = 'CDAB' OR Order = 'DCBA' THEN
        HighWord := SecondWord;
        LowWord := FirstWord;
    ELSE
        HighWord := FirstWord;
        LowWord := SecondWord;
    END_IF;
    IF Order = 'BADC' OR Order = 'DCBA' THEN
        HighWord := ROL(HighWord, 8);
        LowWord := ROL(LowWord, 8);
    END_IF;
    Exponent := WORD_TO_INT(SHR(HighWord, 7) AND WORD#16#00FF) - 127;
    Number := 1.0 + (UINT_TO_REAL(WORD_TO_UINT(HighWord AND WORD#16#007F)) * 65536.0
                     + UINT_TO_REAL(WORD_TO_UINT(LowWord))) / 8388608.0;
    IF Exponent < -40 THEN
        Number := 0.0;
    ELSIF Exponent > 40 THEN
        Number := 1.0E30;
    ELSE
        WHILE Exponent > 0 DO
            Number := Number * 2.0;
            Exponent := Exponent - 1;
        END_WHILE;
        WHILE Exponent < 0 DO
            Number := Number / 2.0;
            Exponent := Exponent + 1;
        END_WHILE;
    END_IF;
    IF (HighWord AND WORD#16#8000) <> WORD#16#0000 THEN
        Number := -Number;
    END_IF;
    FluesenseReal := Number;
END_FUNCTION


FUNCTION_BLOCK FluesenseFollower
VAR_INPUT
    Enable : BOOL;                      (* the operator's switch *)
    Registers : ARRAY [0..15] OF WORD;  (* the sensor's block *)
    Order : STRING := 'ABCD';           (* of its floats, as in the site file *)
    IntScale : REAL := 10.0;            (* the site file's int_scale *)
    UseAdvice : BOOL;                   (* TRUE follows the advised flow, FALSE the estimate *)
    Own : REAL;                         (* the PLC's own signal, in the same unit; it may track Signal *)
    Base : REAL := -1.0E30;             (* a signal like Own that tracks nothing; advice needs it *)
    OwnValid : BOOL;                    (* Own and Base are numbers; until then they are only passed on *)
    Authority : REAL;                   (* the most that Fluesense may move Signal from Base *)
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
    Mismatch : BOOL;                    (* the float is not its integer copy: see Order and IntScale *)
    Following : BOOL;                   (* enabled and good, and the number is usable *)
    Limited : BOOL;                     (* Fluesense asks for more than Authority *)
    Share : REAL;                       (* 0 is the PLC's own signal, 1 is Fluesense's *)
    Suspect : BOOL;                     (* Fluesense holds one of its instruments to be faulty *)
    FeedbackSuspect : BOOL;             (* it is an outlet analyser: hold the PLC's own feedback *)
    InputSuspect : BOOL;                (* it may be the inlet analyser: do without that in Own and Base *)
END_VAR
VAR
    Silence : TON;
    LastBeat : WORD;
    HasLastBeat : BOOL;
    Whole : BOOL;
    Beat : BOOL;
    Offered : BOOL;
    Ready : BOOL;
    Copy : WORD;
    Number : REAL;
    Scaling : REAL;
    Anchor : REAL;
    Reach : REAL;
    Trim : REAL;
    Usual : REAL;
    HasUsual : BOOL;
    Gap : REAL;
    Allowed : REAL;
END_VAR
VAR CONSTANT
    AT_VALUE : INT := 0;
    AT_QUALITY : INT := 6;
    AT_REASONS : INT := 7;
    AT_HEARTBEAT : INT := 8;
    AT_ADVICE : INT := 10;
    AT_ADVICE_USABLE : INT := 12;
    AT_VALUE_INT : INT := 13;
    AT_ADVICE_INT : INT := 14;
    AT_HEARTBEAT_AGAIN : INT := 15;
    QUALITY_GOOD : WORD := WORD#16#0002;
    INPUT_SUBSTITUTED : WORD := WORD#16#0020;
    INSTRUMENT_SUSPECT : WORD := WORD#16#2000;
    FEEDBACK_SUSPECT : WORD := WORD#16#8000;
    NO_INTEGER : WORD := WORD#16#8000;
    USUAL_S : REAL := 600.0;
END_VAR
    (* What lies in memory at the start may be days old, so the first heartbeat is no change.
       Cleared memory is no block, or a driver that clears it at each fault would fake a beat. *)
    Whole := Registers[AT_HEARTBEAT] = Registers[AT_HEARTBEAT_AGAIN]
        AND (Registers[AT_HEARTBEAT] <> WORD#16#0000 OR Registers[AT_QUALITY] <> WORD#16#0000);
    Beat := Whole AND HasLastBeat AND Registers[AT_HEARTBEAT] <> LastBeat;
    Silence(IN := NOT Beat, PT := Period + Period + Period);
    Alive := Beat OR (Alive AND NOT Silence.Q);
    IF Whole THEN
        LastBeat := Registers[AT_HEARTBEAT];
        HasLastBeat := TRUE;
        Suspect := (Registers[AT_REASONS] AND INSTRUMENT_SUSPECT) <> WORD#16#0000;
        FeedbackSuspect := (Registers[AT_REASONS] AND FEEDBACK_SUSPECT) <> WORD#16#0000;
        InputSuspect := (Registers[AT_REASONS] AND INPUT_SUBSTITUTED) <> WORD#16#0000;
    END_IF;
    Suspect := Suspect AND Alive;
    FeedbackSuspect := FeedbackSuspect AND Alive;
    InputSuspect := InputSuspect AND Suspect;
    Good := Alive AND Whole AND Registers[AT_QUALITY] = QUALITY_GOOD;

    IF UseAdvice THEN
        Offered := Good AND Registers[AT_ADVICE_USABLE] = WORD#16#0001;
        Number := FluesenseReal(FirstWord := Registers[AT_ADVICE], SecondWord := Registers[AT_ADVICE + 1], Order := Order);
        Copy := Registers[AT_ADVICE_INT];
    ELSE
        Offered := Good;
        Number := FluesenseReal(FirstWord := Registers[AT_VALUE], SecondWord := Registers[AT_VALUE + 1], Order := Order);
        Copy := Registers[AT_VALUE_INT];
    END_IF;
    (* The integer reads the same in every order, and is the float rounded. *)
    Scaling := MAX(IntScale, 1.0E-9);
    Mismatch := Offered
        AND (Copy = NO_INTEGER OR ABS(Number - INT_TO_REAL(WORD_TO_INT(Copy)) / Scaling) > 0.51 / Scaling);

    (* Comparing a NaN can stop a runtime, and AND evaluates both its sides: hence the IF. *)
    Ready := FALSE;
    IF OwnValid THEN
        Anchor := Base;
        IF Base < -1.0E29 AND NOT UseAdvice THEN
            Anchor := Own;
        END_IF;
        Ready := ABS(Own) < 1.0E29 AND ABS(Anchor) < 1.0E29 AND CycleS > 0.0;
    END_IF;
    Following := Enable AND Offered AND Ready AND NOT Mismatch;

    (* Base may rest on the suspect input, so Authority then also counts from where Base used to be. *)
    Gap := 0.0;
    IF NOT Ready THEN
        HasUsual := FALSE;
    ELSIF NOT HasUsual THEN
        Usual := Anchor;
        HasUsual := TRUE;
    ELSIF InputSuspect THEN
        Gap := Usual - Anchor;
    ELSE
        Usual := Usual + (Anchor - Usual) * CycleS / MAX(USUAL_S, CycleS);
    END_IF;

    IF Following THEN
        Trim := Number - Anchor;
        Share := MIN(Share + CycleS / MAX(RampS, CycleS), 1.0);
    ELSIF Ready THEN
        Share := MAX(Share - CycleS / MAX(RampS, CycleS), 0.0);
    ELSE
        Share := 0.0;
    END_IF;
    Reach := MAX(Authority, 0.0);
    Allowed := LIMIT(MIN(Gap, 0.0) - Reach, Trim, MAX(Gap, 0.0) + Reach);
    Limited := Following AND Allowed <> Trim;
    Trim := Allowed;

    (* While it hands back, the last trim rides on Base. On an Own that tracks, it would add up. *)
    IF Share > 0.0 AND Reach > 0.0 THEN
        Signal := LIMIT(MIN(Lowest, Own), Own + Share * (Anchor + Trim - Own), MAX(Highest, Own));
    ELSE
        Signal := Own;
    END_IF;
END_FUNCTION_BLOCK
