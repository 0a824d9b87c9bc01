//! Sets: the keys of a Map, without values.

use crate::operations::print;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::opaque::Behaviour;
use crate::value::{Map, Value, heap};

#[derive(Clone)]
pub struct Set(Value);

impl Set {
    pub fn of(members: impl IntoIterator<Item = Outcome>) -> Outcome {
        let mut set = Set(Value::empty_map()?);
        members.into_iter().try_for_each(|member| set.include(&member?).and_then(|_| heap::poll()))?;
        Value::opaque(set)
    }

    pub fn len(&self) -> usize {
        self.map().len()
    }

    /// In the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        self.map().iter().map(|(member, _)| member)
    }

    /// The first member at or after a position, and its position.
    pub fn member_from(&self, position: usize) -> Option<(usize, &Value)> {
        self.map().entry_from(position).map(|(position, member, _)| (position, member))
    }

    pub fn contains(&self, member: &Value) -> Outcome<bool> {
        Ok(self.map().get(member)?.is_some())
    }

    pub fn is_subset(&self, other: &Set) -> Outcome<bool> {
        let mut tests = self.iter().map(|member| other.contains(member));
        tests.find(|is_in| !matches!(is_in, Ok(true))).unwrap_or(Ok(true))
    }

    /// Says whether the member is new.
    pub fn include(&mut self, member: &Value) -> Outcome<bool> {
        let before = self.len();
        self.0.map_mut()?.insert(member, Value::NULL)?;
        Ok(self.len() > before)
    }

    pub fn remove(&mut self, runtime: &Runtime, member: &Value) -> Outcome {
        self.0.map_mut()?.remove(member)?.map(|_| member.clone()).ok_or_else(|| {
            let text = print::brief(runtime, member);
            Fault::new(Kind::Key, format!("the Set has no member {text}; test for it with `Contains(S, X)`"))
        })
    }

    fn map(&self) -> &Map {
        self.0.as_map().expect("a Set is made with a Map")
    }
}

impl Behaviour for Set {
    fn type_name(&self) -> &'static str {
        "Set"
    }

    fn print(&self, runtime: &Runtime, out: &mut String, depth: u32) -> Outcome<()> {
        print::list(out, ["Set Of([", "])"], self.iter(), |out, member| print::quoted(runtime, out, member, depth))
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        other.downcast::<Set>().filter(|other| self.len() == other.len()).map_or(Ok(false), |it| self.is_subset(it))
    }
}
