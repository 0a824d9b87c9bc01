//! Says which hot code left the native tier or never reached it, why, and what its author can do.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use argot_vm::sampler::{Cause, Fate, FunctionId};

use crate::limits::{HOT_SHARE, MIN_HOT_SAMPLES};
use crate::{Profile, Row};

#[derive(Clone, Debug)]
pub struct Remark {
    pub function: FunctionId,
    pub line: u32,
    pub topic: Topic,
    /// What happened, and then what to do, in whole sentences.
    pub reason: String,
    pub advice: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    NotCompiled,
    /// It left so many times. It has recovered if the code that it left from has all been replaced.
    Left {
        count: u64,
        has_recovered: bool,
    },
}

impl Profile {
    /// The functions that were not compiled, by their time; and then the places that were left, by how often.
    pub fn remarks(&self) -> Vec<Remark> {
        let least = self.time().mul_f64(HOT_SHARE);
        let mut hot = self.functions();
        hot.retain(|row| row.total >= least && row.samples >= MIN_HOT_SAMPLES);
        let interpreted = hot.iter().filter(|row| row.own - row.native >= least);
        let mut remarks: Vec<Remark> = interpreted.filter_map(|row| self.not_compiled(row)).collect();
        remarks.extend(self.departures(&hot.iter().map(|row| row.function).collect()));
        remarks
    }

    fn not_compiled(&self, row: &Row) -> Option<Remark> {
        // One that runs inlined needs no code of its own.
        let fate = Some(self.function(row.function).fate).filter(|it| *it != Fate::Cold || row.native.is_zero())?;
        let (reason, advice) = explain_fate(fate)?;
        Some(Remark {
            function: row.function,
            line: row.line,
            topic: Topic::NotCompiled,
            reason,
            advice: advice.into(),
        })
    }

    fn departures(&self, hot: &BTreeSet<FunctionId>) -> Vec<Remark> {
        let mut places = BTreeMap::new();
        for it in self.recording.departures.iter().filter(|it| hot.contains(&it.function) || hot.contains(&it.compiled))
        {
            let (count, has_recovered) = places.entry((it.function, it.line, &it.cause)).or_insert((0, true));
            *count += it.count;
            *has_recovered &= it.is_replaced;
        }
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|(_, (count, _))| Reverse(*count));
        let remark = |((function, line, cause), (count, has_recovered))| {
            let ((reason, advice), topic) = (explain_cause(cause), Topic::Left { count, has_recovered });
            Remark { function, line, topic, reason, advice: advice.into() }
        };
        places.into_iter().map(remark).collect()
    }
}

fn explain_fate(fate: Fate) -> Option<(String, &'static str)> {
    const SPLIT: &str = "Move its hot loops to functions of their own.";
    Some(match fate {
        Fate::Compiled | Fate::Disabled => return None,
        Fate::Cold => (
            "It had too few calls and loop passes to be worth compiling.".into(),
            "Its time goes to built-ins or large values, which machine code would not speed up: see its lines.",
        ),
        Fate::TooManyRegisters(limit) => {
            (format!("It has more than {limit} variables and intermediate values."), SPLIT)
        }
        Fate::TooManyParameters(limit) => {
            (format!("It has more than {limit} parameters."), "Pass some of them together, as a Structure.")
        }
        Fate::LoopsTooDeep(limit) => (format!("Its loops nest more than {limit} deep."), SPLIT),
        Fate::TooLarge => ("It is too large.".into(), SPLIT),
        Fate::TooChangeable => (
            "It kept meeting new kinds of value, and was compiled again as often as is allowed.".into(),
            "Split it into functions that each see few types.",
        ),
        Fate::OutOfRoom { bytes } => (
            format!("The run had made {} MiB of machine code already, which is the limit.", bytes >> 20),
            "Split the work into several runs.",
        ),
        Fate::Failed => ("The code generator failed.".into(), "`argot disasm --native` shows its message."),
    })
}

fn explain_cause(cause: &Cause) -> (String, &'static str) {
    const ONE_TYPE: &str = "Keep to one type: write 0.0 and not 0 for a Float, and avoid Null as a number.";
    let sometimes = |names: &[&str]| format!("sometimes {}", names.join(" and sometimes "));
    match cause {
        Cause::Error => (
            "An error is raised here or passes through, and only the interpreter handles errors.".into(),
            "In hot code, test with If instead of catching with Try.",
        ),
        Cause::NewPath => (
            "This code had not yet run when its function was compiled.".into(),
            "That passes: a path that is often taken is compiled too.",
        ),
        Cause::Argument(position, names) => (format!("Argument {position} is {}.", sometimes(names)), ONE_TYPE),
        Cause::Variable(names) => (format!("A variable of this loop is {}.", sometimes(names)), ONE_TYPE),
        Cause::Types(names) => (format!("A value here is {}.", sometimes(names)), ONE_TYPE),
        Cause::Shapes => (
            "Structures with different fields, or instances of different Types, come here.".into(),
            "Give them the same fields in the same order, or handle each kind in a loop of its own.",
        ),
        Cause::Callees => {
            ("This call goes to different Funcs.".into(), "Call each from a place of its own, so that it can be inlined.")
        }
        Cause::Copy => (
            "A value that is changed here had to be copied, or an Array got an item of another type.".into(),
            "Keep one variable for a collection that changes, and one type for its items.",
        ),
        Cause::Number => (
            "An operand here changed its type, or was unusual: negative, or too large for an Int.".into(),
            ONE_TYPE,
        ),
        Cause::Loop => (
            "What was checked once before this loop did not hold: a range of indexes, or a Structure's fields.".into(),
            "Give the loop the same kinds of value each time.",
        ),
        Cause::Unusual => (
            "Something new happened here: a value of another type, a missing key, text beyond ASCII or a replaced method."
                .into(),
            "If that is frequent, handle the rare case apart, before the hot loop.",
        ),
    }
}
