//! The built-ins on Sets.

use super::{Call, wrong_argument};
use crate::library::Set;
use crate::runtime::Outcome;
use crate::value::Value;

builtins! {
    /// A Set holds distinct members in the order in which they were added. A member is whatever can be a key of a Map.
    /// `Size`, `Contains`, `Remove`, `Values`, `For Each` and `==` take Sets too.
    "Sets":

    /// `Set Of(Items = [])` makes a Set of an Array's items.
    "Set Of" 0..=1 Reads(|call| Set::of(call.optional(0, Call::items)?.into_iter().flat_map(|items| items.iter()).map(Ok)));
    /// `Include(&S, X)` adds a member, and gives whether it is new.
    "Include" 2..=2 Changes(include);
    /// `Union(A, B)` gives the members of either.
    "Union" 2..=2 Reads(|call| Set::of(set(call, 0)?.iter().chain(set(call, 1)?.iter()).cloned().map(Ok)));
    /// `Intersection(A, B)` gives the members of A that are in B.
    "Intersection" 2..=2 Reads(|call| sifted(call, true));
    /// `Difference(A, B)` gives the members of A that are not in B.
    "Difference" 2..=2 Reads(|call| sifted(call, false));
    /// `Is Subset(A, B)` tests whether every member of A is in B.
    "Is Subset" 2..=2 Reads(|call| set(call, 0)?.is_subset(set(call, 1)?).map(Value::bool));
}

const WANTED: &str = "a Set from `Set Of(Items)`";

fn set(call: Call<'_>, index: usize) -> Outcome<&Set> {
    call.opaque(index, WANTED)
}

fn include(target: &mut Value, call: Call<'_>) -> Outcome {
    match target.downcast_mut::<Set>()? {
        Some(set) => set.include(&call.arguments[0]).map(Value::bool),
        None => Err(wrong_argument(call.name, WANTED, target)),
    }
}

fn sifted(call: Call<'_>, keeps_shared: bool) -> Outcome {
    let (members, other) = (set(call, 0)?.iter(), set(call, 1)?);
    let kept = |member: &Value| Ok((other.contains(member)? == keeps_shared).then(|| member.clone()));
    Set::of(members.filter_map(|member| kept(member).transpose()))
}
