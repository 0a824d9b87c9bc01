//! The typed templates that programs are made of, each with its weight.
//!
//! A hole is a sigil and a name. With a digit after it, it gets the same text each time within its template.
//!
//! | Hole | Filled with |
//! | --- | --- |
//! | `$Int` | an expression of that kind; also `$Block`, `$Body`, `$Jump`, `$Trips`, `$Late`, `$Step` and `$Length` |
//! | `^Int`, `@Int` | a place to read, and a place to change |
//! | `#Int`, `~Int` | a new variable, and a new variable that nothing else may change |
//! | `'Int` | the body of a nested `Func` that gives that kind |
//!
//! Templates keep data small, and every Array at least `$Length` long, so that loops seldom end in an error before
//! they are hot. Those of weight [`RISKY`] break such rules on purpose, and most programs leave them out.

pub type Rule = (u32, &'static str);

pub const RISKY: u32 = 1;

/// What a variable or expression is meant to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Float,
    Bool,
    /// An Int or a Float, and which may change in mid-loop.
    Number,
    Text,
    Ints,
    Floats,
    Flags,
    Texts,
    /// An Array of `Any`, whose storage changes with what it holds.
    List,
    /// A linked list of Structures with the fields `N` (its length), `X` and `Next`.
    Chain,
    /// An Array of `Floats`.
    Grid,
    /// A Structure with the fields `N`, `X` and `Items`, in any shape.
    Record,
    Records,
    /// An instance of `Left` or `Right`, which both have the fields `N` and `X`.
    Object,
    Objects,
    /// A Map from `Key` to Int.
    Table,
    /// A Map from `Key` to `Record`.
    Book,
    /// A Func from Int to Int.
    Callback,
    Any,
    /// The kinds from here on are never stored. This one is the counter of a loop.
    Counter,
    /// An Int below `$Length`.
    Index,
    Divisor,
    Key,
    /// An Int at the end of some range, which may move with a counter.
    Edge,
    /// An Int of a narrow range that an optimiser can work out, so that a wrong deduction decides a test wrongly.
    Small,
    Relation,
}

#[rustfmt::skip]
pub const STORED_KINDS: [Kind; 20] = {
    use Kind::*;
    [
        Int, Float, Bool, Number, Text, Ints, Floats, Flags, Texts, List, Chain, Grid, Record, Records, Object, Objects,
        Table, Book, Callback, Any,
    ]
};

pub const HELPER_KINDS: [Kind; 7] = {
    use Kind::*;
    [Counter, Index, Divisor, Key, Edge, Small, Relation]
};

#[rustfmt::skip]
pub const STATEMENTS: &[Rule] = &[
    (30, "@Int = $Int % 1000003;"), (20, "@Int1 = (@Int1 * 31 + $Int) % 65521;"), (14, "@Int += $Int % 1000;"),
    (6, "@Int -= $Int % 100;"), (6, "@Int++;"), (3, "@Int--;"), (3, "@Int %= $Divisor;"), (6, "#Int = $Int;"),
    (14, "@Float = $Float;"), (20, "@Float += $Float % 9.5;"), (10, "@Float1 = @Float1 * 0.5 + $Float;"),
    (3, "@Float *= 0.75;"), (3, "@Float /= $Divisor;"), (6, "#Float = $Float;"), (6, "@Bool = $Bool;"),
    (10, "@Number = $Number % 10007;"), (10, "@Number += $Number % 7;"), (6, "@Any = $Any;"), (6, "@Text = $Text;"),
    (8, "If(Size(@Text1) < 60) { @Text1 += $Text; }"), (6, "@Callback = $Callback;"), (4, "#Callback = $Callback;"),
    (4, "@Ints = $Ints;"), (4, "@Floats = $Floats;"), (3, "@Grid = $Grid;"), (6, "@Record = $Record;"),
    (3, "@Records = $Records;"), (8, "@Object = $Object;"), (3, "@Objects = $Objects;"), (2, "@Table = $Table;"),
    (4, "#Record = $Record;"), (4, "#Object = $Object;"), (4, "#Ints = $Ints;"), (3, "#Floats = $Floats;"),
    // A copy is taken, and then either side changes.
    (5, "#Ints1 = @Ints1;\n@Ints1[$Index] += 1;\n@Int += #Ints1[$Index] % 9;"),
    (5, "#Floats1 = ^Floats;\n#Floats1[$Index] = $Float;"), (4, "#Grid1 = @Grid1;\n@Grid1[$Index][$Index] = $Float;"),
    (5, "#Record1 = @Record1;\n@Record1.Items[$Index]++;\n#Record1.N += 1;"),
    (4, "#Records1 = ^Records;\n#Records1[$Index].Items[$Index] = $Int % 100;"),
    (4, "#Table1 = @Table1;\n@Table1[$Key] = $Int % 100;"), (3, "#Book1 = @Book1;\n@Book1[0].N++;"),
    (4, "#Int1 = @Int1;\n@Int1 = @Int2;\n@Int2 = #Int1;"), (4, "#Ints1 = @Ints1;\n@Ints1 = @Ints2;\n@Ints2 = #Ints1;"),
    (4, "Lib.Swap(&@Int, &@Int);"), (3, "Lib.Swap(&@Floats, &@Floats);"), (3, "Lib.Swap(&@Record, &@Record);"),
    (3, "Lib.Swap(&@Ints1[$Index], &@Ints1[$Index]);"), (3, "Lib.Swap(&@Object, &@Object);"),
    // Collections grow, shrink and change their shape.
    (8, "If(Size(@Ints1) < 48) { Append(&@Ints1, $Int % 1000); }"), (5, "If(Size(@Ints1) > $Length) { Pop(&@Ints1); }"),
    (5, "If(Size(@Floats1) < 48) { Append(&@Floats1, $Float); } Else { @Float += Pop(&@Floats1); }"),
    (3, "Insert(&@Ints1, $Index, $Int % 1000);\n@Int = Remove(&@Ints1, $Index);"),
    (4, "Append(&@Records1, $Record);\n@Record = Remove(&@Records1, $Index);"),
    (10, "@Table[$Key] = $Int % 1000;"), (8, "@Table1[$Key1] = Get(@Table1, $Key1, 0) + 1;"),
    (5, "#Any1 = $Key;\nIf(#Any1 != 0 && Contains(@Table1, #Any1)) { @Int += Remove(&@Table1, #Any1); }"),
    (6, "#Any1 = $Key;\nIf(!Contains(@Book1, #Any1)) { @Book1[#Any1] = $Record; }\n@Book1[#Any1].X += $Float;"),
    (3, "@Record.Extra = $Int;"), (2, "@Record[\"Field \" + String($Index)] = $Float;"),
    (3, "@Record1.N = Remove(&@Record1, \"N\");"),
    (4, "@Flags = $Flags;"), (4, "@Texts = $Texts;"), (4, "@List = $List;"), (4, "@Chain = $Chain;"),
    (4, "Append(&@Flags1, $Bool);\n@Bool = Remove(&@Flags1, $Index);"), (4, "Append(&@Texts1, $Text);\n@Text = Pop(&@Texts1);"),
    (4, "Append(&@List1, $Any);\n@Any = Remove(&@List1, $Index);"), (3, "If(Size(@Ints1) < 48) { @Ints1 += [$Int % 1000]; }"),
    (3, "#List1 = [];\nFor Each(#Any1, $List) { Append(&#List1, #Any1); }"), (3, "@Ints1 = Lib.Touched(@Ints1, $Index);"),
    (8, "If(@Chain1.N < 20) { @Chain1 = {N: @Chain1.N + 1, X: $Float, Next: @Chain1}; }"),
    (5, "If(@Chain1.Next != Null) { @Chain1 = @Chain1.Next; }"), (4, "If(@Chain1.N > 1) { @Chain1.Next.X += $Float; }"),
    (5, "For(~Chain1 = $Chain; ~Chain1 != Null; ~Chain1 = ~Chain1.Next) { @Float += ~Chain1.X % 9.5; }"),
    (3, "Lib.Scale(&@Chain, $Float);"), (3, "For Each(#Int1, @Ints1) { @Ints1[$Index] += #Int1 % 3; }"),
    (3, "For Each(~Key1, #Int1, @Table1) { @Table1[~Key1] = #Int1 % 7 + 1; @Table1[$Int % 5] = 1; }"),
    // Small values that could stay out of the heap, until a rare path lets them escape.
    (5, "#Record1 = {N: $Int % 1000, X: $Float, Items: ^Ints};\n#Record1.N++;\nIf(^Counter == $Late) { @Record = #Record1; }"),
    (4, "~List1 = [$Int, $Float];\nIf(^Counter % 97 == 5) { Print(~List1); }\n@Float += (~List1[0] + ~List1[1]) % 9.5;"),
    (4, "~List1 = [$Int % 99, $Int % 99];\n~List1[$Int % 2] += 1;\n@Int += ~List1[0] - ~List1[1];"),
    (4, "~Int1 = 0;\n~List1 = {A: 0, B: {C: 0.5}};\nWhile(~Int1++ < 3) { ~List1 = {A: ~List1.A + $Int % 99, B: ~List1.B}; }\n@Int += ~List1.A;"),
    (3, "~List1 = {A: $Int % 99, B: {C: $Float}};\n~List2 = ~List1;\n~List1.B.C += 1;\nLib.Swap(&~List1.A, &@Int);\n@Float = ~List2.B.C - ~List1.B.C;"),
    (3, "~List1 = $Bool ? {A: $Int, B: 1} : {B: $Float, A: 2};\n@Int += ~List1.A % 99;"),
    // Errors that hot code survives: at the edges of ranges, and between taking a place and storing it back.
    (6, "Try { @Int = ($Edge + $Int) % 1009; } Catch(E) { @Int += E.Line; }"),
    (4, "Try { @Int = ($Edge - $Edge) % 1009; } Catch(E) { @Int += E.Line; }"),
    (4, "Try { @Int = $Edge * $Edge % 1009; } Catch(E) { @Int += E.Line; }"),
    (3, "Try { @Int = (Div($Edge, $Divisor) + Abs($Edge) % 3 - (-$Edge) % 5) % 1009; } Catch(E) { @Int += E.Line; }"),
    (3, "Try { @Int += Int($Edge * 1.0) % 7 + $Edge % $Edge % 7 + ($Edge < $Edge * 1.0 ? 1 : 0); } Catch(E) { @Int += E.Line; }"),
    (3, "Try { @Int += Shift Right(Shift Left($Edge, $Int % 66), $Int % 64) % 7; } Catch(E) { @Int += E.Line; }"),
    (3, "Try { For(~Int1 = $Edge; ~Int1 % 8 != 3; ~Int1++) { @Int++; } } Catch(E) { @Int += E.Line; }"),
    (3, "Try { ~Int1 = $Edge; For(~Index1 = 0; ~Index1 < $Length; ~Index1++) { ~Int1 += ^Ints[~Index1]; @Int++; } } Catch(E) { @Int--; }"),
    (4, "Try { @Ints[$Int % 40 - 1] += 1; } Catch(E) { @Int += Size(E.Message); }"),
    (3, "Try { @Float += ^Floats[$Edge]; } Catch(E) { @Int += Size(E.Message); }"),
    (4, "Try { For(~Int1 = $Int % 3 - 1; ~Int1 < $Length + $Int % 2; ~Int1++) { @Floats[~Int1] += 0.5; } } Catch(E) { @Int++; }"),
    (3, "Try { For(~Int1 = Size(@Ints1) - $Int % 2; ~Int1 >= 0; ~Int1--) { @Int += @Ints1[~Int1 - $Int % 2] % 9; } } Catch(E) { @Int++; }"),
    (3, "Try { For(~Int1 = 0; ~Int1 < $Length; ~Int1++) { @Grid[~Int1][~Int1 + $Int % 2] -= 1; } } Catch(E) { @Int++; }"),
    (3, "Try { @Table[$Key] += 1; } Catch(E) { @Int += Size(E.Message); }"),
    (4, "Try { Lib.Spoil(&@Ints, &@Int, $Int % 9 == 0); } Catch(E) { @Int += Size(E.Trace); }"),
    (3, "Try { Lib.Spoil(&@Record1.Items, &@Record1.Items[$Index], $Bool); } Catch(E) { @Int++; }"),
    (3, "If($Int % 7 > 0) { ~Int1 = $Int; }\n@Int += Try { $Bool ? ~Int1 % 9 : Func() { ~Int1 % 7 }() } Catch(E) { E.Line };"),
    (3, "Try { @Number = ($Any + $Number) % 99; } Catch(E) { @Int += Size(E.Message); }"),
    (3, "~List1 = [$Int, \"a\" + String(^Counter)];\nTry { @Int += Size(Lib.Touched(~List1, $Int % 9 / 8 < 1 ? 0 : 2)); } Catch(E) { @Int += Size(~List1[1]); }"),
    (3, "~List1 = {A: 0};\n~List2 = String($Int);\nTry { ~List1.A = ~List2; ~List1[$Bool ? \"B\" : \"?\"] = ~List2; } Catch(E) { @Int += Size(~List2); }"),
    (3, "~List1 = [$Small, $Small];\nTry { Lib.Spoil(&~List1, &@Int, $Bool); } Catch(E) { @Int += ~List1[0]; }"),
    (3, "~Float1 = ^Counter % 61 == 60 ? NaN : $Float;\n@Int += Is NaN(Max($Float, ~Float1)) ? 1 : Min(~Float1, 1) $Relation $Float ? 2 : 3;"),
    // A value is changed, comes to be shared in some way, and is changed again.
    (4, "@Ints1[0] += 1;\n~List1 = $Bool ? [@Ints1, 0] : Array(2, @Ints1);\n@Ints1[0] += 1;\n@Int += ~List1[0][0] % 9;"),
    (4, "@Record1.Items[0] += 1;\n~Record1 = @Record1;\n~Record1.N += 1;\n@Record1.Items[0] += 1;\n@Int += ~Record1.Items[0] % 9;"),
    (3, "@Grid1[0][0] += 1;\n~Grid1 = $Bool ? Slice(@Grid1, 0, 1) : @Grid1 + [];\n@Grid1[0][0] += 1;\n@Float += ~Grid1[0][0] % 9;"),
    (3, "~Grid1 = [[0.5], [1.5]];\nFor(~Int1 = 0; ~Int1 < 9; ~Int1++) { ~Grid1[0][0] += 1; ~Grid2 = ~Grid1; If($Bool) { ~Grid2[1] = 0; } ~Grid1[0][0] += 1; @Float += ~Grid2[0][0]; }"),
    // Tests whose results follow from ranges and from earlier tests, or nearly do.
    (10, "@Int += $Small $Relation $Small ? 1 : 2;"),
    (8, "~Small1 = $Small;\n@Int += (~Small1 > 1 ? 1 : 0) + (~Small1 > 2 ? 2 : 0) + (~Small1 > 4 ? 4 : 0) + (~Small1 < 0 ? 8 : 0);"),
    (4, "~Small1 = $Small;\n~Small2 = $Small;\nIf(~Small1 $Relation ~Small2) {\nFor(~Int1 = 0; ~Int1 < 5; ~Int1++) {\n\
         For Each(~Int2, [1, 2]) { @Int += ~Small1 $Relation ~Small2 ? ~Int2 : 0; }\n~Small1 += $Step;\n}\n}"),
    (8, "~Small1 = $Small;\n~Small2 = $Small;\nIf(~Small1 $Relation ~Small2) {\n@Int += ~Small1 - $Small $Relation ~Small2 ? 1 : 2;\n@Int += $Small;\n$Block}"),
    (4, "~Int1 = $Int;\n~Int2 = $Int % 9;\nIf(~Int1 % 9 $Relation ~Int2) { @Int += ~Int1 % 9 - $Small $Relation ~Int2 ? 1 : 2; }"),
    (4, "~Small1 = $Small;\nIf(~Small1 >= 0 && ~Small1 < Size(^Ints1)) { @Int += Try { ^Ints1[~Small1 - $Small] % 9 } Catch(E) { 11 }; }"),
    (8, "~Small1 = $Small;\n~Small2 = $Small;\nIf(~Small1 $Relation ~Small2) {\nFor(~Index1 = 0; ~Index1 < $Length; ~Index1++) {\n\
         ~Small1 += $Step;\nIf($Bool) { ~Small1 -= $Step; }\n@Int += (~Small1 $Relation ~Small2 ? 1 : 2) + (~Small1 $Relation $Step ? 4 : 8);\n}\n}"),
    (5, "~Small1 = $Step;\nFor(~Int1 = 0; ~Int1 < 9; ~Int1++) { @Int += ~Small1 $Relation $Step ? 1 : 2; ~Small1 = ~Small1 + $Step - $Step; }"),
    // Control.
    (16, "If($Bool) {\n$Block}"), (12, "If($Bool) {\n$Block} Else {\n$Block}"),
    (4, "If($Bool) {\n$Block} Else If($Bool) {\n$Block} Else {\n$Block}"), (14, "If(^Counter == $Late) {\n$Block}"),
    (5, "If(^Counter > $Late) {\n$Block}"), (6, "If($Bool && $Int % 5 == 0) { $Jump; }"),
    (4, "If(^Counter == $Late) { $Jump; }"), (5, "If(^Counter % 211 == 3) { Print($Any); }"),
    (8, "Try {\n$Block} Catch(E) {\n@Int += E.Line;\n$Block}"),
    (3, "Try {\n$Block} Catch(E) {\n@Int++;\nThrow(E);\n}"),
    (5, "Try {\n$BlockIf($Bool) { Throw(\"Own\", \"thrown\"); }\n$Block} Catch(E) {\n@Int += Size(E.Trace);\n}"),
    // Loops of the form that is worth vectorising.
    (5, "For(~Index1 = 0; ~Index1 < $Length; ~Index1++) { @Floats[~Index1] = ^Floats[~Index1] * 0.5 + ^Float; }"),
    (5, "For(~Index1 = 0; ~Index1 < Size(@Ints1); ~Index1++) { @Ints1[~Index1] += ~Index1; }"),
    (4, "For(~Index1 = 0; ~Index1 < $Length; ~Index1++) { @Ints[~Index1] = Bit Xor(^Ints[~Index1], ^Ints[~Index1]); }"),
    (4, "For(~Index1 = 0; ~Index1 < $Length; ~Index1++) { @Float += ^Floats[~Index1] / (^Index + ~Index1 + 1); }"),
    (4, "For(~Index1 = 1; ~Index1 < Size(@Floats1); ~Index1++) { @Floats1[~Index1] = @Floats1[~Index1 - 1] * 0.5 + 1; }"),
    (4, "For(~Index1 = 0; ~Index1 < $Length - 1; ~Index1++) { @Floats1[~Index1] = Max(@Floats1[~Index1 + 1], ^Float); }"),
    (4, "#Int1 = 0;\nFor(~Index1 = 0; ~Index1 < Size(^Ints1); ~Index1++) { #Int1 += ^Ints1[~Index1]; }"),
    // Kinds that change under the code, and errors.
    (RISKY, "If(^Counter == $Late) { @Int = $Float; }"), (RISKY, "If(^Counter == $Late) { @Float = $Int; }"),
    (RISKY, "If(^Counter == $Late) { @Int = Null; }"), (RISKY, "If(^Counter == $Late) { @Floats = $Ints; }"),
    (RISKY, "If(^Counter == $Late) { @Int = 9223372036854775807 - $Late; }"), (RISKY, "@Int = $Int;"),
    (RISKY, "If(^Counter == $Late) { @Ints[$Index] = 9223372036854775800; }"), (RISKY, "@Int *= 3;"),
    (RISKY, "If(^Counter == $Late) { @Record = $Object; }"), (RISKY, "If(^Counter == $Late) { @Bool = 0; }"),
    (RISKY, "If(^Counter == $Late) { Remove(&@Record, \"X\"); }"), (RISKY, "If(^Counter == $Late) { @Ints = []; }"),
    (RISKY, "If(^Counter > $Late) { Pop(&@Floats); }"), (RISKY, "If($Bool) { #Int = $Int; }"),
    (RISKY, "For(~Index1 = 0; ~Index1 <= $Length; ~Index1++) { @Ints1[~Index1] = @Ints1[~Index1] * 2 + 1; }"),
    (RISKY, "For(~Index1 = 0; ~Index1 < Size(^Floats1); ~Index1++) { @Floats[~Index1] += ^Floats1[~Index1]; }"),
    (RISKY, "Assert(^Counter != $Late);"), (RISKY, "If(^Counter == $Late) { @Callback = Sqrt; }"),
];

/// Statements that fold a value into a checksum at the end of a loop's turn.
#[rustfmt::skip]
pub const WITNESSES: &[Rule] = &[
    (8, "@Int1 = (@Int1 % 65521 * 31 + ^Int % 65521) % 65521;\n"), (6, "@Float1 = @Float1 % 1e3 + ^Float % 1e3;\n"),
    (3, "If(^Counter % 64 == 0) { Print(^Int, ^Float, ^Bool); }\n"), (8, ""),
];

/// Every program may use this loop, so that each has hot code.
pub const HOT_LOOP: &str = "For(~Counter1 = 0; ~Counter1 < $Trips; ~Counter1++) {\n$Body}";

#[rustfmt::skip]
pub const LOOPS: &[Rule] = &[
    (30, HOT_LOOP),
    (6, "For(~Counter1 = $Trips; ~Counter1 >= -3; ~Counter1--) {\n$Body}"),
    (4, "For(~Counter1 = -7; ~Counter1 <= $Trips; ~Counter1 += 3) {\n$Body}"),
    (4, "For(~Counter1 = $Int % 5; ~Counter1 < $Trips + $Int % 3; ~Counter1++) {\n$Body}"),
    (8, "~Counter1 = 0;\nWhile(~Counter1 < $Trips) {\n~Counter1 += 1;\n$Body}"),
    (3, "~Counter1 = 0;\nWhile(True) {\nIf(~Counter1++ >= $Trips) { Break(); }\n$Body}"),
    (4, "For Each(~Counter, Range(0, $Trips)) {\n$Body}"),
    (3, "For(~Float1 = 0.0; ~Float1 < $Trips; ~Float1 += 1.25) {\n$Body}"),
    (16, "For(~Index1 = 0; ~Index1 < $Length; ~Index1++) {\n$Body}"),
    (5, "For(~Index1 = $Length - 1; ~Index1 >= 0; ~Index1--) {\n$Body}"),
    (5, "For(~Index1 = ^Index; ~Index1 < Min(Size(^Ints), $Length); ~Index1++) {\n$Body}"),
    (5, "For Each(#Int, $Ints) {\n$Body}"), (4, "For Each(~Int, #Float, $Floats) {\n$Body}"),
    (3, "For Each(#Any, $List) {\n$Body}"), (3, "For Each(#Bool, $Flags) {\n$Body}"), (3, "For Each(#Text, $Texts) {\n$Body}"),
    (4, "For Each(#Record, $Records) {\n$Body}"), (4, "For Each(#Object, $Objects) {\n$Body}"),
    (3, "For Each(#Floats, $Grid) {\n$Body}"), (3, "For Each(~Int, #Text, $Text) {\n$Body}"),
    (3, "For Each(~Key, #Int, $Table) {\n$Body}"), (3, "For Each(~Key, #Record, $Book) {\n$Body}"),
    (2, "For Each(#Text, #Any, $Record) {\n$Body}"),
    (RISKY, "For(~Int1 = 9223372036854775807 - $Trips; ~Int1 <= 9223372036854775807; ~Int1++) {\n$Body}"),
];

/// These need the methods, so they are offered only once those are written: no method can then reach itself.
#[rustfmt::skip]
pub const METHOD_CALLS: &[(Option<Kind>, Rule)] = &[
    (Some(Kind::Float), (16, "$Object.Value($Int)")), (Some(Kind::Int), (6, "(&@Object.Step($Int))")),
    (Some(Kind::Object), (14, "($Object + $Object)")), (Some(Kind::Object), (8, "($Object * $Float)")),
    (Some(Kind::Object), (4, "(-$Object)")), (None, (10, "&@Object.Step($Int);")), (None, (6, "@Object += $Object;")),
    (None, (4, "If(^Counter == $Late) { Set Method(Lib.Left, \"Value\", Lib.Spare Value); }")),
    (None, (3, "If(^Counter == $Late) { Set Method(Lib.Right, \"Step\", Lib.Spare Step); }")),
    (Some(Kind::Object), (5, "($Object - $Object)")), (Some(Kind::Object), (3, "($Object / $Divisor)")),
    (Some(Kind::Object), (3, "Fold($Objects, $Object, Func(~Object1, ~Object2) { ~Object1 + ~Object2 })")),
    (Some(Kind::Float), (3, "(Lib.Rebind($Int % 53 == 0) + $Object.Value($Int))")),
    (Some(Kind::Float), (3, "$Object.Value(Lib.Rebind(^Counter == $Late))")),
    (Some(Kind::Float), (3, "($Bool ? $Object : {Value: Float}).Value($Int)")),
    (None, (6, "~Object1 = $Object;\nFor(~Int1 = 0; ~Int1 < 4; ~Int1++) { @Float += ~Object1.Value(1) % 9; Lib.Rebind($Int % 13 == ~Int1); @Float += ~Object1.Value(2) % 9; }")),
    (None, (3, "If($Int % 101 == 0) { Set Method(Lib.Left, \"Add\", Lib.Spare Add); }")),
];

impl Kind {
    /// Expressions that need no variable. Their holes never lead back to their own kind.
    #[rustfmt::skip]
    pub fn literals(self) -> &'static [Rule] {
        match self {
            Kind::Int | Kind::Counter => &[
                (6, "0"), (9, "1"), (6, "2"), (5, "3"), (4, "(-1)"), (4, "7"), (3, "(-13)"), (3, "64"), (3, "255"),
                (6, "$Late"), (2, "100003"), (RISKY, "2147483647"), (RISKY, "4294967296"), (RISKY, "3037000500"),
                (RISKY, "9007199254740993"), (RISKY, "9223372036854775807"), (RISKY, "(-9223372036854775807 - 1)"),
            ],
            Kind::Float => &[
                (4, "0.0"), (6, "1.0"), (6, "0.5"), (6, "0.1"), (4, "(-2.5)"), (4, "3.75"), (2, "(-0.0)"), (2, "Pi"),
                (2, "1e-3"), (RISKY, "NaN"), (RISKY, "Infinity"), (RISKY, "(-1e308)"), (RISKY, "5e-324"),
                (RISKY, "9007199254740992.0"), (RISKY, "9223372036854775808.0"),
            ],
            Kind::Bool => &[(2, "True"), (2, "False"), (8, "($Int < $Int)")],
            Kind::Number => &[(2, "$Int"), (2, "$Float")],
            Kind::Text => &[(2, "\"\""), (4, "\"a\""), (4, "\"ab,c\""), (3, "\"é😀\""), (2, "\" a longer text, to split \"")],
            Kind::Ints => &[(4, "Array($Length, $Int)"), (6, "Range(-2, $Length - 2)")],
            Kind::Floats => &[(4, "Array($Length, $Float)"), (6, "Transform(Range(0, $Length), Sqrt)")],
            Kind::Flags => &[(2, "Array($Length, $Bool)")],
            Kind::Texts => &[(2, "Array($Length, $Text)"), (2, "Transform(Range(0, $Length), String)")],
            Kind::List => &[(2, "Array($Length, $Any)"), (2, "Range(0, $Length)")],
            Kind::Chain => &[(2, "{N: 1, X: $Float, Next: Null}")],
            Kind::Small => &[
                (6, "$Step"), (3, "($Int % 2)"), (4, "($Int % 3)"), (3, "($Int % 5)"), (3, "Bit And($Int, 5)"), (3, "($Int % 7 - 3)"), (6, "(^Counter % 6)"),
                (3, "(^Counter % 5 - 2)"), (3, "^Index"), (2, "Size(^Ints)"),
            ],
            Kind::Relation => &[(4, "<"), (3, "<="), (3, ">"), (3, ">="), (2, "=="), (2, "!=")],
            Kind::Edge => &[
                (6, "9223372036854775807"), (6, "(-9223372036854775807 - 1)"), (2, "2147483647"), (2, "(-2147483648)"),
                (2, "4294967296"), (3, "3037000500"), (2, "9007199254740993"), (3, "4611686018427387904"), (3, "(-1)"),
            ],
            Kind::Grid => &[(2, "Array($Length, $Floats)")],
            Kind::Record => &[
                (12, "{N: $Int % 1000, X: $Float, Items: $Ints}"), (3, "{Items: $Ints, x: $Float, n: $Int % 1000}"),
                (2, "{Tag: Null, N: $Int % 1000, X: $Float, Items: $Ints}"),
            ],
            Kind::Records => &[(2, "Array($Length, $Record)")],
            Kind::Object => &[
                (10, "Lib.Left({N: $Int % 1000, X: $Float})"), (2, "Lib.Left()"), (2, "Lib.Left({X: $Float})"),
                (5, "Lib.Right({N: $Int % 1000, X: $Float})"),
            ],
            Kind::Objects => &[(2, "Array($Length, $Object)")],
            Kind::Table => &[(2, "Map([[0, $Int]])"), (2, "Map([[$Key, 1], [0, 2], [$Key, 3]])")],
            Kind::Book => &[(2, "Map([[0, $Record]])")],
            Kind::Callback => &[(2, "Abs"), (12, "Func(#Int) {\n'Int}"), (3, "Func(#Int, #Int = 2) {\n'Int}")],
            Kind::Any => &[(2, "Null"), (4, "$Int"), (4, "$Float"), (2, "$Bool")],
            Kind::Index => &[(2, "0"), (2, "($Length - 1)"), (8, "$Int % $Length")],
            Kind::Divisor => &[(4, "2"), (4, "3"), (4, "8"), (3, "1000003"), (3, "(-4)"), (3, "(-7)"), (2, "(-1)"), (2, "1")],
            Kind::Key => &[(2, "0"), (8, "$Int % 13")],
        }
    }

    /// Places inside variables of other kinds. Here `@` reads or changes as the whole place does.
    #[rustfmt::skip]
    pub fn places(self) -> &'static [Rule] {
        match self {
            Kind::Int => &[
                (14, "@Ints[$Index]"), (3, "@Ints1[$Int % Size(@Ints1)]"), (10, "@Record.N"), (2, "@Record[\"n\"]"),
                (6, "@Object.N"), (3, "@Table[0]"), (RISKY, "@Ints[$Int]"), (RISKY, "@Table[$Key]"),
                (RISKY, "@Record.Extra"), (RISKY, "@Ints[^Counter - $Late]"),
            ],
            Kind::Float => &[(14, "@Floats[$Index]"), (8, "@Record.X"), (6, "@Object.X"), (4, "@Chain.X"), (RISKY, "@Floats[^Index + 1]")],
            Kind::Bool => &[(4, "@Flags[$Index]")],
            Kind::Text => &[(4, "@Texts[$Index]")],
            Kind::Any => &[(4, "@List[$Index]")],
            Kind::Ints => &[(4, "@Record.Items")],
            Kind::Floats => &[(4, "@Grid[$Index]")],
            Kind::Record => &[(6, "@Records[$Index]"), (3, "@Book[0]"), (RISKY, "@Book[$Key]")],
            Kind::Object => &[(4, "@Objects[$Index]")],
            _ => &[],
        }
    }

    #[rustfmt::skip]
    pub fn operations(self) -> &'static [Rule] {
        match self {
            Kind::Int => &[
                (30, "($Int + $Int)"), (20, "($Int - $Int)"), (12, "($Int * $Int % 100003)"), (10, "($Int * $Divisor % 8191)"),
                (14, "($Int % $Divisor)"), (10, "Div($Int, $Divisor)"), (5, "(-$Int)"), (4, "Abs($Int)"),
                (5, "Min($Int, $Int)"), (4, "Max($Int, $Int, $Int)"), (4, "Bit And($Int, $Int)"), (3, "Bit Or($Int, $Int)"),
                (4, "Bit Xor($Int, $Int)"), (3, "Shift Left($Int, $Int % 9)"), (3, "Shift Right($Int, $Int % 64)"),
                (3, "($Int % 10) ** ($Int % 4)"), (4, "Floor($Float % 1e4)"), (3, "Round($Float % -99)"),
                (2, "Ceil($Number % 50)"), (3, "Int($Float % 77 - 30)"), (8, "($Bool ? $Int : $Int)"), (3, "(@Int++)"),
                (3, "(@Int = $Int % 4099)"), (3, "(If($Bool) {\n$Block$Int\n} Else { $Int })"),
                (2, "($Int % 37 == 5 ? $Jump : $Int)"), (3, "(Try { Div($Int, $Int % 3) } Catch(E) { E.Line })"),
                (3, "(Try { $Ints[$Int % 40] } Catch(E) { Size(E.Message) })"), (3, "Func(#Int) {\n'Int}($Int)"),
                (12, "$Callback($Int % 1000)"), (4, "Size($Ints)"), (3, "Sum($Ints)"), (4, "[$Int, $Int][$Int % 2]"),
                (5, "Fold($Ints, $Int, Func(#Int, #Int) {\n'Int % 10007\n})"), (2, "Fold($Ints, 0, Max)"),
                (2, "Fold(Range($Small, $Small), 0, Func(#Int, #Int) {\n'Int % 10007\n})"), (RISKY, "Size(Transform(Range($Small, $Number % 5), Abs))"),
                (4, "$Record.N"), (4, "$Object.N"), (3, "{A: $Int, B: $Float}.A"), (8, "Get($Table, $Key, $Int)"),
                (2, "Sum(Values($Table))"), (2, "Size($Book)"), (2, "Get($Record, \"Extra\", 0)"), (5, "Size($Text)"),
                (3, "Find($Text, $Text)"), (4, "Code($Text + \"xyz\", $Int % 3)"), (2, "Int(String($Int))"),
                (3, "{Apply: $Callback}.Apply($Int % 1000)"), (2, "Size(Keys($Record))"), (2, "Size(Filter($Flags, Func(#Bool) {\n'Bool}))"),
                (2, "Type(\"Own\", {N: $Int, Get: Func(~Object1) { ~Object1.N }})().Get()"), (2, "Lib.Count Down($Int % 30)"),
                (2, "Size(Split($Text, \",\"))"), (RISKY, "($Int * $Int)"), (RISKY, "($Int ** $Int)"),
                (RISKY, "Shift Left($Int, $Int)"), (RISKY, "Shift Left($Int, 62)"), (RISKY, "Int($Float)"),
                (RISKY, "Round($Float)"), (RISKY, "$Callback()"), (RISKY, "Code($Text, $Int % 4)"),
            ],
            Kind::Float => &[
                (24, "($Float + $Float)"), (16, "($Float - $Float)"), (12, "($Float * $Float % 1e3)"), (6, "($Float + $Int)"),
                (8, "($Float * 0.25 + $Float)"), (5, "($Int * 0.125)"), (8, "($Int / $Divisor)"), (4, "($Float % $Divisor)"),
                (6, "($Float / (Abs($Float) + 1))"), (4, "(-$Float)"), (3, "Abs($Float)"), (4, "Sqrt(Abs($Float))"),
                (2, "Exp($Float % 3)"), (2, "Log(Abs($Float) + 1)"), (2, "Sin($Float)"), (2, "Cos($Int)"),
                (4, "Min($Float, $Float)"), (4, "Max($Float, $Float)"), (4, "Float($Number)"), (3, "Float($Int)"),
                (2, "($Float % 5) ** 2"), (2, "1.01 ** ($Float % 9)"), (6, "($Bool ? $Float : $Float)"), (3, "Sum($Floats)"),
                (2, "(@Float -= 0.5)"), (3, "$Object.X"), (3, "Fold($Floats, -Infinity, Max)"),
                (3, "Sum(Transform($Records, Func(#Record) {\n'Float}))"), (RISKY, "($Float / $Float)"),
                (RISKY, "($Float * $Float)"), (RISKY, "($Float % $Float)"), (RISKY, "Sqrt($Float)"), (RISKY, "($Float ** $Float)"),
            ],
            Kind::Bool => &[
                (14, "($Int < $Int)"), (6, "($Int <= $Int)"), (6, "($Int > $Int)"), (4, "($Int >= $Int)"), (4, "($Int != $Int)"),
                (14, "($Int % $Divisor == 0)"), (8, "(^Counter < $Late)"), (6, "($Float < $Float)"), (4, "($Float >= $Float)"),
                (3, "($Float == $Float)"), (3, "($Float != $Int)"), (4, "($Int <= $Float)"), (4, "($Number > $Number)"),
                (6, "($Bool && $Bool)"), (6, "($Bool || $Bool)"), (5, "(!$Bool)"), (2, "($Bool == $Bool)"), (2, "Is NaN($Float)"),
                (3, "($Text < $Text)"), (4, "($Text == $Text)"), (2, "Starts With($Text, $Text)"), (2, "Contains($Text, $Text)"),
                (2, "Ends With($Text, $Text)"), (2, "Contains($List, $Any)"), (2, "($Chain == $Chain)"), (2, "($Table == $Table)"),
                (2, "($Ints <= $Ints)"), (2, "($Floats == $Floats)"), (2, "Contains($Ints, $Int)"), (2, "($Record == $Record)"),
                (3, "($Object < $Object)"), (2, "($Object >= $Object)"), (2, "($Object == $Object)"), (4, "($Any == $Any)"),
                (3, "($Any != Null)"), (3, "(Type Name($Any) == \"Int\")"), (4, "Contains($Table, $Key)"), (RISKY, "($Any < $Any)"),
            ],
            Kind::Number => &[
                (8, "($Bool ? $Int : $Float)"), (10, "(^Counter < $Late ? $Int : $Float)"), (8, "($Number + $Number)"),
                (4, "($Number * $Number % 997)"), (4, "Min($Int, $Float)"), (4, "Max($Number, $Number)"), (3, "Abs($Number)"),
                (3, "(-$Number)"), (3, "($Number % $Divisor)"), (3, "2 ** ($Int % 5 - 1)"), (3, "[$Int, $Float][$Int % 2]"),
            ],
            Kind::Text => &[
                (10, "Lib.Clip($Text + $Text)"), (8, "String($Int)"), (3, "String($Number)"), (2, "Lib.Clip(Fixed($Float, 2))"),
                (3, "Lib.Clip(String($Any))"), (3, "Upper($Text)"), (2, "Lower($Text)"), (2, "Lib.Clip(Join($Texts, $Text))"),
                (2, "Trim($Text)"), (4, "Char(97 + $Int % 300)"),
                (5, "($Text + \"aé\")[$Int % 2]"), (2, "Lib.Clip(Replace($Text, \"a\", $Text))"), (3, "($Bool ? $Text : $Text)"),
                (2, "Join(Reverse(Split($Text, \",\")), \",\")"), (2, "Slice($Text + \"..\", 1, 2)"), (RISKY, "$Text[$Int % 3]"),
            ],
            Kind::Ints => &[
                (6, "Transform($Ints, Func(#Int) {\n'Int % 1009\n})"), (3, "Transform(Range(0, $Length), $Callback)"),
                (4, "Lib.Clip(Filter($Ints, Func(#Int) {\n'Bool}) + $Ints)"), (3, "Lib.Clip([$Int % 1000] + $Ints)"),
                (3, "Reverse($Ints)"), (3, "Sort($Ints)"), (3, "Sort($Ints, $Callback)"), (3, "Slice($Ints, 0, $Length)"),
                (4, "($Bool ? $Ints : $Ints)"), (RISKY, "Slice($Ints, $Index, $Index)"), (RISKY, "[$Int, $Float]"),
            ],
            Kind::Floats => &[
                (6, "Transform($Floats, Func(#Float) {\n'Float})"), (3, "Transform($Ints, Float)"), (2, "Sort($Floats)"),
                (3, "Lib.Clip($Floats + $Floats)"), (3, "($Bool ? $Floats : $Floats)"),
            ],
            Kind::Grid => &[(3, "Transform($Grid, Reverse)"), (3, "Lib.Clip([$Floats] + $Grid)")],
            Kind::Flags => &[(4, "Transform($Ints, Func(#Int) {\n'Bool})"), (2, "Reverse($Flags)")],
            Kind::Texts => &[(4, "Sort($Texts)"), (3, "Sort($Texts, Size)"), (3, "Lib.Clip(Split($Text, \"a\") + $Texts)")],
            Kind::List => &[(3, "$Ints"), (3, "$Floats"), (3, "Lib.Clip([$Any] + $List)"), (3, "Transform($List, Func(#Any) {\n'Any})")],
            Kind::Record | Kind::Table | Kind::Book | Kind::Chain => &[],
            Kind::Edge => &[
                (6, "(9223372036854775807 - $Late + ^Counter)"), (6, "(-9223372036854775807 + $Late - ^Counter)"),
                (4, "(9223372036854775807 - $Int % 9)"), (4, "(3037000500 - $Late + ^Counter)"), (4, "$Int"),
                (4, "(^Counter > $Late ? $Edge : $Int % 2)"),
            ],
            Kind::Records => &[
                (5, "Transform($Ints, Func(#Int) {\n'Record})"), (4, "Sort($Records, Func(#Record) {\n'Int})"),
                (3, "Lib.Clip(Values($Book) + $Records)"),
            ],
            Kind::Object => &[(6, "($Bool ? $Object : $Object)"), (2, "Max($Object, $Object)")],
            Kind::Objects => &[(6, "Transform($Ints, Func(#Int) {\n'Object})"), (2, "Sort($Objects)")],
            Kind::Callback => &[(4, "($Bool ? $Callback : $Callback)"), (3, "Lib.Adder($Int % 1000)")],
            Kind::Any => &[
                (4, "$Number"), (4, "$Text"), (3, "$Ints"), (2, "$Floats"), (3, "$Record"), (3, "$Object"), (2, "$Table"),
                (6, "($Bool ? $Any : $Any)"), (2, "(If($Bool) { $Int })"), (2, "[$Int, $Text, $Float]"),
            ],
            Kind::Divisor => &[(8, "(Abs($Int) + 1)"), (4, "(-1 - $Int % 9)"), (RISKY, "$Int"), (RISKY, "(^Counter - $Late)")],
            Kind::Key => &[
                (6, "\"k\" + String($Int % 7)"), (3, "$Int % 5 * 0.5"), (2, "[$Int % 2, $Bool]"), (2, "$Bool"), (RISKY, "$Any"),
            ],
            Kind::Small => &[
                (4, "($Small + $Small)"), (4, "($Small - $Small)"), (3, "($Small * $Step)"), (2, "(-$Small)"), (2, "Abs($Small)"),
                (3, "Bit Or($Small, $Small)"), (3, "Bit Xor($Small, $Small)"), (3, "Bit And($Small, $Small)"),
                (2, "Min($Small, $Small)"), (2, "Max($Small, $Small)"), (2, "Div($Small, $Divisor)"), (2, "($Small % $Divisor % 9)"),
                (2, "Shift Left($Small, $Int % 3)"), (2, "Shift Right($Small, $Int % 3)"), (2, "($Bool ? $Small : $Small)"),
                (2, "Shift Right(Shift Left($Small, 62), 62)"),
            ],
            Kind::Counter | Kind::Index | Kind::Relation => &[],
        }
    }
}
