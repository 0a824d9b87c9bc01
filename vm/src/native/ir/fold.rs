//! Folds constants and identities. The translator does so as it builds, and the optimiser as it learns more.

use super::{FloatOp, Graph, Id, IntOp, Op, Repr, Test};

impl Graph {
    /// A node that already has the value of an operation.
    pub fn fold(&mut self, op: Op, inputs: &[Id], repr: Repr) -> Option<Id> {
        let known = |index: usize| inputs.get(index).and_then(|id| self.value_of(*id));
        let (a, b) = (known(0), known(1));
        let float = |bits: i64| f64::from_bits(bits as u64);
        let bits = match op {
            Op::Int(op) | Op::Checked(op, _) | Op::CheckedStep(op, _) => match (op, a, b) {
                (_, Some(a), Some(b)) => op.apply(a, b)?,
                (IntOp::Add | IntOp::Subtract | IntOp::Or | IntOp::Xor | IntOp::ShiftLeft, _, Some(0))
                | (IntOp::Multiply | IntOp::Quotient, _, Some(1)) => return Some(inputs[0]),
                (IntOp::Add | IntOp::Or, Some(0), _) | (IntOp::Multiply, Some(1), _) => return Some(inputs[1]),
                (IntOp::And | IntOp::Multiply, Some(0), _) | (IntOp::And | IntOp::Multiply, _, Some(0)) => 0,
                (IntOp::And, Some(1), _) if self.is_truth(inputs[1]) => return Some(inputs[1]),
                (IntOp::And, _, Some(1)) if self.is_truth(inputs[0]) => return Some(inputs[0]),
                _ => return None,
            },
            Op::Float(op) => {
                let right = if inputs.len() == 2 { float(b?) } else { 0.0 };
                op.apply(float(a?), right).to_bits() as i64
            }
            Op::Compare(Test::Multiple(_)) => (a?.checked_rem(b?)? == 0).into(),
            Op::Compare(test) if self.nodes[inputs[0]].repr == Repr::Float => test.holds(float(a?), float(b?)).into(),
            Op::Compare(test) if inputs[0] == inputs[1] => test.holds(0, 0).into(),
            Op::Compare(Test::Below) => ((a? as u64) < b? as u64).into(),
            Op::Compare(test) => test.holds(a?, b?).into(),
            Op::Select if inputs[1] == inputs[2] => return Some(inputs[1]),
            Op::Select if (b, known(2), repr) == (Some(1), Some(0), Repr::Word) => return Some(inputs[0]),
            Op::Select => return Some(inputs[if a? != 0 { 1 } else { 2 }]),
            Op::ToFloat => (a? as f64).to_bits() as i64,
            Op::ToInt => float(a?) as i64,
            Op::Bitcast if self.nodes[inputs[0]].repr == repr => return Some(inputs[0]),
            Op::Bitcast if self.nodes[inputs[0]].op == Op::Bitcast => return Some(self.nodes[inputs[0]].inputs[0]),
            Op::Bitcast => a?,
            Op::Element(_) if b == Some(0) => return Some(inputs[0]),
            _ => return None,
        };
        Some(self.constant(bits as u64, repr))
    }

    /// Whether a word is a comparison, or a conjunction of some.
    pub fn is_truth(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        let is_conjunction =
            || node.op == Op::Int(IntOp::And) && matches!(self.nodes[node.inputs[1]].op, Op::Compare(_));
        matches!(node.op, Op::Compare(_)) || is_conjunction()
    }
}

impl IntOp {
    fn apply(self, a: i64, b: i64) -> Option<i64> {
        match self {
            IntOp::Add => a.checked_add(b),
            IntOp::Subtract => a.checked_sub(b),
            IntOp::Multiply => a.checked_mul(b),
            IntOp::Quotient | IntOp::SignedQuotient => a.checked_div(b),
            IntOp::Modulo => a.checked_rem(b),
            IntOp::And => Some(a & b),
            IntOp::Or => Some(a | b),
            IntOp::Xor => Some(a ^ b),
            IntOp::ShiftLeft => Some(a.wrapping_shl(b as u32)),
            IntOp::ShiftRight => Some(a.wrapping_shr(b as u32)),
        }
    }
}

impl FloatOp {
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            FloatOp::Add => a + b,
            FloatOp::Subtract => a - b,
            FloatOp::Multiply => a * b,
            FloatOp::Divide => a / b,
            FloatOp::Negate => -a,
            FloatOp::Abs => a.abs(),
            FloatOp::Sqrt => a.sqrt(),
            FloatOp::Floor => a.floor(),
            FloatOp::Ceil => a.ceil(),
        }
    }
}

impl Test {
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Test::Equal => a == b,
            Test::NotEqual => a != b,
            Test::Less | Test::Below => a < b,
            Test::LessOrEqual => a <= b,
            Test::Apart => a.partial_cmp(&b).is_some_and(std::cmp::Ordering::is_ne),
            Test::Multiple(_) => unreachable!("it is no ordering"),
        }
    }
}
