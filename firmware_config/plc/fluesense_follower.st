(* Follows a Fluesense register block, and falls back to the PLC's own signal. IEC 61131-3.

   A block is good only while its quality is 2 AND its two heartbeats are equal and have
   changed within three periods: a gateway that was killed leaves its last good block behind.

   Signal is a goal plus an offset. The goal is Fluesense's number within its bounds, or else Own.
   A move of the number, or of the PLC's own signals, passes at once. Any other move of the goal
   goes into the offset, which runs out at a steady pace within RampS: a bumpless transfer. *)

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


(* Wanted, but no further from 0 than Bound, and on Bound's side of it. *)
FUNCTION FluesenseUpTo : REAL
VAR_INPUT
    Wanted : REAL;
    Bound : REAL;
END_VAR
    FluesenseUpTo := LIMIT(MIN(Bound, 0.0), Wanted, MAX(Bound, 0.0));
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
    Following : BOOL;                   (* enabled and good, with a usable number and some Authority *)
    Limited : BOOL;                     (* Fluesense asks for more than Authority *)
    Share : REAL;                       (* how far it has taken over; at 0, Signal is Own *)
    Suspect : BOOL;                     (* Fluesense holds one of its instruments to be faulty *)
    FeedbackSuspect : BOOL;             (* it is an outlet analyser: hold the PLC's own feedback *)
    InputSuspect : BOOL;                (* it may be the inlet analyser: do without that in Own and Base *)
END_VAR
VAR
    Silence : TON;
    LastBeat : WORD;
    HasLastBeat : BOOL;
    Torn : BOOL;
    Whole : BOOL;
    Beat : BOOL;
    Offered : BOOL;
    Copy : WORD;
    Number : REAL;
    Scaling : REAL;
    Sound : BOOL;                       (* CycleS, Lowest and Highest make sense *)
    SoundRampS : REAL := 60.0;
    SoundCycleS : REAL := 0.1;
    SoundLowest : REAL := 0.0;
    SoundHighest : REAL := 1.0E30;
    Stride : REAL;                      (* one cycle's share of the ramp *)
    HasOwn : BOOL;
    HadOwn : BOOL;
    Anchor : REAL;                      (* what Authority counts from *)
    HasAnchor : BOOL;
    HadAnchor : BOOL;
    LastAnchor : REAL;
    AnchorMove : REAL;
    Usual : REAL;                       (* the anchor's mean while no input is suspect *)
    Gap : REAL;
    Reach : REAL;
    WasFollowing : BOOL;
    UsedAdvice : BOOL;
    Unbroken : BOOL;                    (* only torn blocks came since it last followed *)
    FollowedNumber : REAL;
    FollowedGoal : REAL;
    NumberMove : REAL;
    Distrust : REAL;                    (* falls from 1 over the ramp, after following on a suspect input *)
    Goal : REAL;
    LastGoal : REAL;
    Passed : REAL;                      (* the move that Signal makes at once *)
    Forward : REAL;                     (* the part of it that is the PLC's feed-forward *)
    Offset : REAL;
    Span : REAL;                        (* the offset falls by this in RampS *)
    Origin : REAL;                      (* where the ramp began *)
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
    ABSURD : REAL := 1.0E29;
    LAST_STRIDE : REAL := 1.02;         (* the last is longer, to take up what rounding has left *)
    LEAST_STRIDE : REAL := 1.0E-6;      (* a smaller one would be lost in a REAL's rounding *)
    LEAST_SPAN : REAL := 0.01;          (* in handing back, as a share of Own *)
END_VAR
    (* What lies in memory at the start may be days old, so the first heartbeat is no change.
       Cleared memory is no block, or a driver that clears it at each fault would fake a beat. *)
    Torn := Registers[AT_HEARTBEAT] <> Registers[AT_HEARTBEAT_AGAIN];
    Whole := NOT Torn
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
    Scaling := 1.0E-9;
    IF IntScale > Scaling THEN
        Scaling := IntScale;
    END_IF;
    Mismatch := Offered
        AND (Copy = NO_INTEGER OR ABS(Number - INT_TO_REAL(WORD_TO_INT(Copy)) / Scaling) > 0.51 / Scaling);

    (* A NaN fails each of these tests, and so never reaches the state: the last sound setting stands. *)
    IF RampS >= 0.0 AND RampS < ABSURD THEN
        SoundRampS := RampS;
    END_IF;
    Sound := CycleS > 0.0 AND CycleS < ABSURD AND Lowest <= Highest;
    IF Sound THEN
        SoundCycleS := CycleS;
        SoundLowest := Lowest;
        SoundHighest := Highest;
    END_IF;
    Stride := MAX(SoundCycleS / MAX(SoundRampS, SoundCycleS), LEAST_STRIDE);
    Reach := 0.0;
    IF Authority > 0.0 THEN
        Reach := MIN(Authority, ABSURD);
    END_IF;

    (* Comparing a NaN can stop a runtime, and AND evaluates both its sides: hence the IF. *)
    HasOwn := FALSE;
    HasAnchor := FALSE;
    IF OwnValid THEN
        Anchor := Base;
        IF Base < -ABSURD AND NOT UseAdvice THEN
            Anchor := Own;
        END_IF;
        HasOwn := ABS(Own) < ABSURD;
        HasAnchor := HasOwn AND ABS(Anchor) < ABSURD;
    END_IF;
    Following := Enable AND Offered AND NOT Mismatch AND HasAnchor AND Sound AND Reach > 0.0;

    (* Base may rest on the suspect input, so Authority then also counts from where Base used to be. *)
    Gap := 0.0;
    AnchorMove := 0.0;
    IF HasAnchor THEN
        IF NOT HadAnchor THEN
            Usual := Anchor;
            LastAnchor := Anchor;
        ELSIF InputSuspect THEN
            Gap := Usual - Anchor;
        ELSE
            Usual := Usual + (Anchor - Usual) * (SoundCycleS / MAX(USUAL_S, SoundCycleS));
        END_IF;
        AnchorMove := Anchor - LastAnchor;
        LastAnchor := Anchor;
    END_IF;

    Limited := FALSE;
    IF NOT HasOwn OR NOT HadOwn THEN
        Signal := Own;
        Goal := Own;
        Origin := Own;
        Offset := 0.0;
        Span := 0.0;
        Share := 0.0;
        Distrust := 0.0;
        Unbroken := FALSE;
    END_IF;
    IF HasOwn THEN
        LastGoal := Goal;
        Passed := 0.0;
        Forward := 0.0;
        IF Following THEN
            Goal := LIMIT(Anchor + MIN(Gap, 0.0) - Reach, Number, Anchor + MAX(Gap, 0.0) + Reach);
            Limited := Goal <> Number;
            Goal := LIMIT(MIN(SoundLowest, MAX(Own, Anchor)), Goal, MAX(SoundHighest, MIN(Own, Anchor)));
            IF Unbroken AND UseAdvice = UsedAdvice THEN
                NumberMove := Number - FollowedNumber;
                Passed := LIMIT(MIN(MIN(NumberMove, AnchorMove), 0.0), Goal - FollowedGoal,
                                MAX(MAX(NumberMove, AnchorMove), 0.0));
            END_IF;
            FollowedNumber := Number;
            FollowedGoal := Goal;
            UsedAdvice := UseAdvice;
        ELSE
            Goal := Own;
            IF NOT WasFollowing THEN
                Passed := Own - LastGoal;
                Forward := FluesenseUpTo(Wanted := Passed, Bound := AnchorMove);
            END_IF;
            (* When InputSuspect falls with the gateway, the PLC returns to its failed analyser. *)
            IF Distrust > 0.5 * Stride AND NOT InputSuspect THEN
                Passed := Passed - Forward;
                Forward := 0.0;
            END_IF;
        END_IF;

        (* Signal stays between the ramp's origin and its goal. Otherwise an Own that tracks it
           would take up the offset again in every cycle. *)
        IF Following <> WasFollowing THEN
            Origin := Signal;
        END_IF;
        IF Goal > Signal + Forward THEN
            Origin := MIN(Origin, Signal) + Forward;
        ELSE
            Origin := MAX(Origin, Signal) + Forward;
        END_IF;
        Origin := LIMIT(MIN(SoundLowest, Signal), Origin, MAX(SoundHighest, Signal));
        Offset := FluesenseUpTo(Wanted := Offset + (Passed - (Goal - LastGoal)), Bound := Origin - Goal);

        (* A PI that tracks is one cycle's correction from Signal. Kept for the whole ramp,
           that offset would undo each later correction: hence LEAST_SPAN. *)
        Span := MAX(Span, ABS(Offset));
        IF NOT Following THEN
            Span := MAX(Span, LEAST_SPAN * ABS(Own));
        END_IF;
        IF ABS(Offset) > LAST_STRIDE * Span * Stride THEN
            Offset := Offset - LIMIT(-Span * Stride, Offset, Span * Stride);
        ELSE
            Offset := 0.0;
        END_IF;
        Signal := Goal + Offset;

        IF Following THEN
            Share := MIN(Share + Stride, 1.0);
        ELSIF Offset = 0.0 THEN
            Share := MAX(Share - Stride, 0.0);
        ELSE
            Share := MAX(Share - Stride, ABS(Offset) / Span);
        END_IF;
        IF Offset = 0.0 THEN
            Span := 0.0;
            Origin := Signal;
        END_IF;
        Distrust := MAX(Distrust - Stride, 0.0);
        IF Following AND InputSuspect THEN
            Distrust := 1.0;
        END_IF;
        Unbroken := Following OR (Unbroken AND Alive AND Torn);
    END_IF;
    HadOwn := HasOwn;
    HadAnchor := HasAnchor;
    WasFollowing := Following;
END_FUNCTION_BLOCK
