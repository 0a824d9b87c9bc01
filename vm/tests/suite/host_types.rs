//! Values of types that an embedder writes in Rust, and the library's own, as they cross to and from scripts.

use std::cmp::Ordering;
use std::{fmt, thread};

use argot_generator::entry;
use argot_vm::{Data, HostMethod, HostType, Options, RunError, live_values};

use crate::engines::{modes, new_vm};

#[derive(Clone, Debug, PartialEq)]
struct Curve(Vec<f64>);

impl HostType for Curve {
    const NAME: &'static str = "Curve";
    const METHODS: &'static [HostMethod<Self>] = &[
        HostMethod::Reads("Rate At", 1, |curve, arguments| match arguments {
            [Data::Int(year)] => Ok(curve.0[*year as usize].into()),
            _ => Err("a year is an Int".into()),
        }),
        HostMethod::Changes("Extend", 1, |curve, arguments| {
            let [Data::Int(years)] = arguments else { return Err("years are an Int".into()) };
            curve.0.extend((0..*years).map(|_| 0.5));
            Ok(Data::Int(curve.0.len() as i64))
        }),
        HostMethod::Reads("Add", 1, |curve, arguments| {
            let [Data::Opaque(other)] = arguments else { return Err("only a Curve can be added".into()) };
            let other: &Curve = other.get().ok_or("only a Curve can be added")?;
            Ok(Curve(curve.0.iter().zip(&other.0).map(|(a, b)| a + b).collect()).into())
        }),
        HostMethod::Reads("Negate", 0, |curve, _| Ok(Curve(curve.0.iter().map(|rate| -rate).collect()).into())),
    ];

    fn order(&self, other: &Curve) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<Curve {:?}>", self.0)
    }
}

#[test]
fn a_host_value_has_methods_operators_and_a_printed_form() {
    let body = r#"
        Total = 0.0;
        For Each(I, Range(0, 2000)) { Total += C.rate at(I % 2) }
        [Total, Type Name(C), String([-C]), C + C, C == Host("Curve"), C == -C, C == 1, Min(C, -C) == -C]"#;
    let expected = [750.0.into(), "Curve".into(), "[<Curve [-0.25, -0.5]>]".into(), Curve(vec![0.5, 1.0]).into()];
    assert_eq!(
        outcome(body),
        Ok(Data::Array(expected.into_iter().chain([true, false, false, true].map(Data::Bool)).collect()))
    );
}

#[test]
fn changing_a_host_value_leaves_its_copies_alone() {
    let expected = [1002.into(), Curve(vec![0.25, 0.5]).into(), 0.5.into()];
    let body =
        "Book = {Curve: C}; For Each(I, Range(0, 1000)) { N = &Book.Curve.Extend(1) } [N, C, Book.Curve.Rate At(1001)]";
    assert_eq!(outcome(body), Ok(Data::Array(expected.into())));
}

#[test]
fn a_wrong_use_of_a_host_value_says_what_is_wrong() {
    for (body, kind, message) in [
        ("C.Rate At(0.5)", "Error", "a year is an Int"),
        ("C.Rate At()", "Arity", "`Rate At` takes 2 arguments"),
        ("C.Rate Att(1)", "Field", "did you mean `Rate At`?"),
        ("C.Extend(1)", "Type", "needs `&`"),
        ("&C.Rate At(1)", "Type", "takes no `&`"),
        ("C.Rate At(Func() {})", "Type", "only data"),
        ("C.Rates", "Field", "this Curve has no field"),
        ("C * 2", "Type", "cannot take a Curve and an Int"),
        ("2 + C", "Type", "cannot take an Int and a Curve"),
        ("Map([[C, 1]])", "Type", "not a Curve"),
        ("Try { C.Rate At(2) } Catch(E) {}", "Host", "`Rate At` panicked"),
        ("Try { While(True) { &C.Extend(100_000) } } Catch(E) {}", "Memory", "more memory"),
    ] {
        let error = outcome(body).unwrap_err();
        assert!(error.kind == kind && error.message.contains(message), "{body}: {error}");
    }
}

#[test]
fn the_values_of_the_library_cross_between_threads() {
    let program = r#"
        Make = Func() { [Date(2024, 2, 29), Time("2024-07-01 09:00", "Europe/London"), Decimal("1.50"), Set Of([2, 1]), Random(1)] };
        Is Same = Func(Values) { Values == Make() && String(Values) == String(Make()) && Uniform(&Values[4]) > 0 };"#;
    let call =
        move |name, arguments: &[Data]| new_vm(program, Options::default()).0.call(&entry(), name, arguments).unwrap();
    let Data::Array(made) = thread::spawn(move || call("Make", &[])).join().unwrap() else { panic!("no Array") };
    let expected = [
        Data::Date("2024-02-29".parse().unwrap()),
        Data::Time("2024-07-01T09:00+01:00[Europe/London]".parse().unwrap()),
        Data::Decimal("1.50".parse().unwrap()),
        Data::Set(vec![2.into(), 1.into()]),
    ];
    assert_eq!(made[..4], expected);
    assert_eq!(call("Is Same", &[made.into()]), Data::Bool(true));
}

/// What a function of a Curve `C` gives, which must be the same in every mode.
fn outcome(body: &str) -> Result<Data, RunError> {
    let [first, others @ ..] = modes().map(|mode| {
        let options = Options { memory_limit_bytes: Some(8 << 20), ..mode.options() };
        let (mut vm, _) = new_vm(&format!("Use = Func(C) {{ {body} }};"), options);
        vm.register("Curve", |_| Ok(Curve(vec![0.25, 0.5]).into()));
        vm.call(&entry(), "Use", &[Curve(vec![0.25, 0.5]).into()])
    });
    assert!(others.iter().all(|other| *other == first), "{first:?} {others:?}");
    assert_eq!(live_values(), 0);
    first
}
