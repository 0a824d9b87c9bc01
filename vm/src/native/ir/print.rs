//! The text of a graph, as `argot disasm` shows it. Addresses print as `#`, so the text is the same in every run.

use std::fmt::{self, Display, Formatter};

use super::{End, Flow, Graph, Id, Likelihood, Op, Repr};

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for id in Flow::new(self).order {
            let block = &self.blocks[id];
            writeln!(
                f,
                "{id}({}){}:",
                self.list(&block.phis),
                if block.likelihood <= Likelihood::Rare { " rarely" } else { "" }
            )?;
            for &id in &block.body {
                let node = &self.nodes[id];
                let result = if node.repr == Repr::Nothing { String::new() } else { format!("{id} = ") };
                let exit = node.op.exit().map_or(String::new(), |exit| match self.diversions.get(&exit) {
                    Some(block) => format!(" else {block}"),
                    None => format!(" else {exit}"),
                });
                let exit = if node.repr == Repr::Pair { " in pairs".to_owned() } else { exit };
                writeln!(f, "    {result}{}({}){exit}", name(node.op), self.list(&node.inputs))?;
            }
            match &block.end {
                End::Open => Ok(()),
                End::Jump(target, arguments) => writeln!(f, "    Jump {target}({})", self.list(arguments)),
                End::Branch(condition, [yes, no]) => writeln!(f, "    Branch {condition} ? {yes} : {no}"),
                End::Exit(exit) => writeln!(f, "    Leave {exit}"),
                End::Return(parts) => writeln!(f, "    Return({})", self.list(parts)),
            }?;
        }
        Ok(())
    }
}

impl Graph {
    fn list(&self, ids: &[Id]) -> String {
        let show = |id: &Id| match (self.value_of(*id), self.nodes[*id].repr) {
            (Some(bits), Repr::Float) => format!("{:?}", f64::from_bits(bits as u64)),
            (Some(word), _) if (1 << 44..1 << 48).contains(&word) => "#".to_owned(),
            (Some(word), _) => word.to_string(),
            (None, _) => id.to_string(),
        };
        ids.iter().map(show).collect::<Vec<_>>().join(", ")
    }
}

fn name(op: Op) -> String {
    match op {
        Op::Int(op) => format!("{op:?}"),
        Op::Checked(op, _) | Op::CheckedStep(op, _) => format!("Checked{op:?}"),
        Op::Float(op) => format!("Float{op:?}"),
        Op::Compare(test) => format!("{test:?}"),
        Op::Element(shift) => format!("Element*{}", 1 << shift),
        Op::Load(access) => format!("Load{:?}+{}", access.width, access.offset),
        Op::Store(access) => format!("Store{:?}+{}", access.width, access.offset),
        Op::Initialise(access) => format!("Initialise+{}", access.offset),
        Op::Stage(offset) => format!("Stage+{offset}"),
        Op::Unstage(offset, _) => format!("Unstage+{offset}"),
        Op::Call(name, _) => format!("Call {name}"),
        Op::Allocate(bytes) => format!("Allocate {bytes}"),
        _ => format!("{op:?}").split('(').next().unwrap_or_default().to_owned(),
    }
}
