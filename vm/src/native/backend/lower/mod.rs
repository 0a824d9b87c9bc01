//! Translates a graph to Cranelift's form, node by node.
//!
//! Code takes the address of its arguments and that of its function's profile, and returns a tag and a payload.

mod numbers;
mod objects;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, F64X2, I64};
use cranelift_codegen::ir::{self, AbiParam, Block, BlockArg, InstBuilder, MemFlagsData, Signature, StackSlot, Value};
use cranelift_codegen::isa::CallConv;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Job;
use super::layout::Layout;
use crate::native::ir::{BlockId, Effect, End, ExitId, Flow, Graph, Id, IntOp, Op, Repr, SnapshotId, Width};

const TRUSTED: MemFlagsData = MemFlagsData::trusted();

struct Lowering<'a> {
    graph: &'a Graph,
    at: FuncCursor<'a>,
    convention: CallConv,
    preserving_call: usize,
    last_call: Option<usize>,
    buffer: StackSlot,
    arguments: Value,
    values: SecondaryMap<Id, Option<Value>>,
    payloads: HashMap<Id, Value>,
    blocks: SecondaryMap<BlockId, Option<Block>>,
    /// Each takes the number of an exit.
    snapshots: SecondaryMap<SnapshotId, Option<Block>>,
    signatures: HashMap<Signature, ir::SigRef>,
    is_cold: bool,
}

pub fn lower(
    &Job { ref graph, leave, last_call, .. }: &Job,
    convention: CallConv,
    preserving_call: usize,
) -> ir::Function {
    let (mut function, entry) = start(signature(convention, &[I64; 2], &[I64; 2]));
    let snapshot_bytes = graph.snapshots.values().map(|words| words.len() as u32 * 8).max().unwrap_or(0);
    let bytes = graph.buffer_bytes.max(snapshot_bytes);
    let buffer = function.create_sized_stack_slot(ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, bytes, 4));
    let arguments = function.dfg.block_params(entry)[0];
    // Locations are stored as differences from the first, and that of -1 would read as none.
    let first = last_call.map(|_| function.params.ensure_base_srcloc(ir::SourceLoc::new(0)));
    let at = FuncCursor::new(&mut function).at_bottom(entry).with_srcloc(first.unwrap_or_default());
    let (values, payloads, blocks, snapshots, signatures) = Default::default();
    let is_cold = false;
    let mut lowering = Lowering {
        graph,
        at,
        convention,
        preserving_call,
        last_call,
        buffer,
        arguments,
        values,
        payloads,
        blocks,
        snapshots,
        signatures,
        is_cold,
    };
    lowering.all_blocks();
    lowering.all_snapshots(leave);
    function
}

/// A function that calls its first argument with the other two, and keeps every register. Rare calls go through it, so
/// that the code around them need not keep its values in memory.
pub fn preserving_call(convention: CallConv) -> ir::Function {
    let (mut function, entry) = start(signature(CallConv::PreserveAll, &[I64; 3], &[]));
    let (given, callee) = (function.dfg.block_params(entry).to_vec(), signature(convention, &[I64; 2], &[]));
    let callee = function.import_signature(callee);
    let mut at = FuncCursor::new(&mut function).at_bottom(entry);
    at.ins().call_indirect(callee, given[0], &given[1..]);
    at.ins().return_(&[]);
    function
}

fn start(signature: Signature) -> (ir::Function, Block) {
    let mut function = ir::Function::with_name_signature(Default::default(), signature.clone());
    let entry = function.dfg.make_block();
    signature.params.iter().for_each(|it| _ = function.dfg.append_block_param(entry, it.value_type));
    function.layout.append_block(entry);
    (function, entry)
}

fn signature(call_conv: CallConv, parameters: &[ir::Type], results: &[ir::Type]) -> Signature {
    let list = |types: &[ir::Type]| types.iter().copied().map(AbiParam::new).collect();
    Signature { params: list(parameters), returns: list(results), call_conv }
}

fn type_of(repr: Repr) -> ir::Type {
    match repr {
        Repr::Float => F64,
        Repr::Pair => F64X2,
        _ => I64,
    }
}

impl Lowering<'_> {
    fn all_blocks(&mut self) {
        let (graph, flow) = (self.graph, Flow::new(self.graph));
        let layout = Layout::new(graph, &flow);
        self.blocks[flow.order[0]] = self.at.current_block();
        for &id in &flow.order {
            let (block, start) = (&graph.blocks[id], self.block(id));
            self.is_cold = layout.is_cold(id);
            if self.at.func.layout.is_block_inserted(start) {
                self.at.goto_bottom(start)
            } else {
                self.begin(start, self.is_cold)
            }
            for &id in &block.body {
                self.locate(id);
                self.values[id] = self.node(id);
            }
            match &block.end {
                // A block with one way in simply continues this one.
                End::Jump(target, given) if given.is_empty() && flow.predecessors[*target].len() == 1 => {
                    self.blocks[*target] = self.at.current_block();
                }
                End::Jump(target, given) => {
                    let (given, target) = (self.all(given).into_iter().map(BlockArg::Value), self.block(*target));
                    self.at.ins().jump(target, &given.collect::<Vec<_>>());
                }
                End::Branch(condition, targets) => {
                    self.locate(*condition);
                    let [yes, no] = targets.map(|target| self.block(target));
                    if layout.prefers_first(graph, *targets) {
                        self.go_on_if(*condition, yes, no);
                    } else {
                        let condition = self.condition(*condition, false);
                        self.at.ins().brif(condition, yes, &[], no, &[]);
                    }
                }
                End::Exit(exit) => self.leave(*exit),
                End::Return(parts) => {
                    let parts = self.all(parts);
                    self.at.ins().return_(&parts);
                }
                End::Open => unreachable!("a block that can be reached has an end"),
            }
        }
    }

    fn all_snapshots(&mut self, [function, context]: [usize; 2]) {
        let (graph, tail) = (self.graph, self.at.func.dfg.make_block());
        self.at.set_srcloc(ir::SourceLoc::default());
        for (id, words) in graph.snapshots.iter() {
            let Some(block) = self.snapshots[id] else { continue };
            self.begin(block, true);
            let buffer = self.at.ins().stack_addr(I64, self.buffer, 0);
            for (word, offset) in self.all(words).into_iter().zip((0..).step_by(8)) {
                self.at.ins().store(TRUSTED, word, buffer, offset);
            }
            let number = self.at.func.dfg.block_params(block)[0];
            self.at.ins().jump(tail, &[number.into()]);
        }
        let number = self.at.func.dfg.append_block_param(tail, I64);
        self.begin(tail, true);
        let (function, context) = (self.word(function as i64), self.word(context as i64));
        let buffer = self.at.ins().stack_addr(I64, self.buffer, 0);
        let results = self.call(self.convention, &[function, context, number, buffer, self.arguments], &[I64; 2]);
        self.at.ins().return_(&results);
    }

    /// Charges what follows to the origin of a node.
    fn locate(&mut self, id: Id) {
        if let Some(origin) = self.graph.nodes[id].origin.expand() {
            self.at.set_srcloc(ir::SourceLoc::new(origin.as_u32()));
        }
    }

    fn node(&mut self, id: Id) -> Option<Value> {
        let node = &self.graph.nodes[id];
        match (node.op, node.repr) {
            (Op::Select, Repr::Float) if let Op::Compare(test) = self.graph.nodes[node.inputs[0]].op => {
                // A choice between the values compared is one instruction, if Cranelift sees that they are the same.
                let compared = &self.graph.nodes[node.inputs[0]].inputs;
                let operands = self.all(compared);
                let [yes, no] = [1, 2].map(|index| match compared.iter().position(|id| *id == node.inputs[index]) {
                    Some(position) => operands[position],
                    None => self.value(node.inputs[index]),
                });
                let condition = self.compare(test, operands[0], operands[1], false);
                return Some(self.at.ins().select(condition, yes, no));
            }
            (Op::Compare(_), Repr::Word) => return None,
            (Op::Guard(exit), _) => {
                let fails = self.condition(node.inputs[0], true);
                self.leave_if(fails, exit);
                return None;
            }
            _ => {}
        }
        let (inputs, result_type) = (self.all(&node.inputs), type_of(node.repr));
        let input = |index: usize| inputs[index];
        if let Op::Load(access) | Op::Store(access) | Op::Initialise(access) = node.op {
            self.show_sanitizer(input(0), access.offset);
        }
        Some(match node.op {
            Op::Constant(_) | Op::Phi => unreachable!("these stand in no block's body"),
            Op::Arguments => self.arguments,
            Op::Buffer => self.at.ins().stack_addr(I64, self.buffer, 0),
            Op::Int(op) => self.int(op, input(0), input(1), self.graph.value_of(node.inputs[1])),
            Op::Checked(op, exit) => {
                let (result, overflows) = match op {
                    IntOp::Add => self.at.ins().sadd_overflow(input(0), input(1)),
                    IntOp::Subtract => self.at.ins().ssub_overflow(input(0), input(1)),
                    _ => self.at.ins().smul_overflow(input(0), input(1)),
                };
                self.leave_if(overflows, exit);
                result
            }
            Op::CheckedStep(op, exit) => {
                let result = self.int(op, input(0), input(1), None);
                let wrong_way = if op == IntOp::Add { IntCC::SignedLessThan } else { IntCC::SignedGreaterThan };
                let overflows = self.at.ins().icmp(wrong_way, result, input(0));
                self.leave_if(overflows, exit);
                result
            }
            // Cranelift would see through a plain move.
            Op::Copy if node.repr == Repr::Word => self.at.ins().iadd_imm_s(input(0), 0),
            Op::Copy if self.graph.value_of(node.inputs[0]).is_some() => input(0),
            Op::Copy => self.at.ins().bor(input(0), input(0)),
            Op::Pair if input(0) == input(1) => self.at.ins().splat(F64X2, input(0)),
            Op::Pair => {
                let low = self.at.ins().scalar_to_vector(F64X2, input(0));
                self.at.ins().insertlane(low, input(1), 1)
            }
            Op::Lane(lane) => {
                let part = self.at.ins().extractlane(input(0), lane);
                if node.repr == Repr::Word { self.at.ins().band_imm_u(part, 1) } else { part }
            }
            Op::Select if node.repr == Repr::Pair => {
                let mask = self.at.ins().bitcast(F64X2, MemFlagsData::new(), input(0));
                self.at.ins().bitselect(mask, input(1), input(2))
            }
            Op::Float(op) => self.float(op, &inputs),
            Op::Compare(test) => self.compare(test, input(0), input(1), false),
            Op::Select => self.at.ins().select(input(0), input(1), input(2)),
            Op::ToFloat => self.at.ins().fcvt_from_sint(F64, input(0)),
            Op::ToInt => self.at.ins().fcvt_to_sint(I64, input(0)),
            Op::Bitcast => self.at.ins().bitcast(result_type, MemFlagsData::new(), input(0)),
            Op::Element(shift) => {
                let offset = self.at.ins().ishl_imm_u(input(1), i64::from(shift));
                self.at.ins().iadd(input(0), offset)
            }
            Op::Load(access) => self.load(input(0), access.offset, access.width, result_type),
            Op::Unstage(offset, width) => {
                let buffer = self.at.ins().stack_addr(I64, self.buffer, 0);
                self.load(buffer, offset, width, result_type)
            }
            Op::Call(_, Effect::Rare) => {
                self.call_rarely([input(0), input(1), input(2)]);
                return None;
            }
            Op::Call(_, Effect::Scripts) => {
                // A callee that is not a constant is a function's entry, which needs no note of the stack.
                let results = match self.graph.value_of(node.inputs[0]) {
                    Some(_) => self.call(self.convention, &inputs, &[I64; 2]),
                    None => self.call_unnoted(self.convention, &inputs, &[I64; 2]),
                };
                self.payloads.insert(id, results[1]);
                results[0]
            }
            Op::Call(..) => self.call(self.convention, &inputs, &[result_type])[0],
            Op::Payload => self.payloads[&node.inputs[0]],
            Op::Allocate(bytes) => self.allocate(input(0), bytes),
            op => {
                self.effect(op, &inputs);
                return None;
            }
        })
    }

    fn effect(&mut self, op: Op, inputs: &[Value]) {
        match op {
            Op::Store(access) | Op::Initialise(access) if access.width == Width::Byte => {
                self.at.ins().istore8(TRUSTED, inputs[1], inputs[0], access.offset);
            }
            Op::Store(access) | Op::Initialise(access) => {
                _ = self.at.ins().store(TRUSTED, inputs[1], inputs[0], access.offset)
            }
            Op::Stage(offset) => _ = self.at.ins().stack_store(I64, inputs[0], self.buffer, offset),
            Op::Poll(exit) | Op::CheckStack(exit) => {
                let limit = self.at.ins().atomic_load(I64, TRUSTED, inputs[0]);
                let stops = if op == Op::Poll(exit) {
                    self.at.ins().icmp_imm_s(IntCC::SignedLessThan, limit, 0)
                } else {
                    let here = self.at.ins().get_stack_pointer(I64);
                    self.at.ins().icmp(IntCC::UnsignedLessThan, here, limit)
                };
                self.leave_if(stops, exit);
            }
            Op::Retain(tags) => self.count(tags, inputs, 1),
            Op::Release(tags) => self.count(tags, inputs, -1),
            _ => unreachable!("{op:?} has a result"),
        }
    }

    fn call_rarely(&mut self, [callee, a, b]: [Value; 3]) {
        let through = self.word(self.preserving_call as i64);
        self.call(CallConv::PreserveAll, &[through, callee, a, b], &[]);
    }

    /// Calls the first input, which is Rust, with the others.
    fn call(&mut self, convention: CallConv, inputs: &[Value], results: &[ir::Type]) -> SmallVec<[Value; 2]> {
        if let Some(cell) = self.last_call {
            let (cell, here) = (self.word(cell as i64), self.at.ins().get_stack_pointer(I64));
            self.at.ins().store(TRUSTED, here, cell, 0);
        }
        self.call_unnoted(convention, inputs, results)
    }

    fn call_unnoted(&mut self, convention: CallConv, inputs: &[Value], results: &[ir::Type]) -> SmallVec<[Value; 2]> {
        let function = &mut *self.at.func;
        let types: SmallVec<[_; 6]> = inputs[1..].iter().map(|value| function.dfg.value_type(*value)).collect();
        let known = self.signatures.entry(signature(convention, &types, results));
        let signature = *known.or_insert_with_key(|it| function.import_signature(it.clone()));
        let call = self.at.ins().call_indirect(signature, inputs[0], &inputs[1..]);
        self.at.func.dfg.inst_results(call).into()
    }

    /// Branches away unless a condition holds, and for a conjunction does so after each part. Cranelift lays out a
    /// branch's second target next.
    fn go_on_if(&mut self, condition: Id, on: Block, away: Block) {
        let node = &self.graph.nodes[condition];
        if node.op == Op::Int(IntOp::And) && node.inputs.iter().all(|part| self.graph.is_truth(*part)) {
            let between = self.at.func.dfg.make_block();
            self.go_on_if(node.inputs[0], between, away);
            self.begin(between, self.is_cold);
            return self.go_on_if(node.inputs[1], on, away);
        }
        let fails = self.condition(condition, true);
        self.at.ins().brif(fails, away, &[], on, &[]);
    }

    fn leave_if(&mut self, condition: Value, exit: ExitId) {
        let [away, on] = [(); 2].map(|()| self.at.func.dfg.make_block());
        self.at.ins().brif(condition, away, &[], on, &[]);
        self.begin(away, true);
        self.leave(exit);
        self.begin(on, self.is_cold);
    }

    fn leave(&mut self, exit: ExitId) {
        if let Some(target) = self.graph.diversions.get(&exit).map(|block| self.block(*block)) {
            self.at.ins().jump(target, &[]);
            return;
        }
        let dfg = &mut self.at.func.dfg;
        let snapshot = *self.snapshots[self.graph.exits[exit]].get_or_insert_with(|| {
            let block = dfg.make_block();
            dfg.append_block_param(block, I64);
            block
        });
        let number = self.word(exit.as_u32().into());
        self.at.ins().jump(snapshot, &[number.into()]);
    }

    fn begin(&mut self, block: Block, is_cold: bool) {
        self.at.func.layout.append_block(block);
        if is_cold {
            self.at.func.layout.set_cold(block);
        }
        self.at.goto_bottom(block);
    }

    fn block(&mut self, id: BlockId) -> Block {
        let dfg = &mut self.at.func.dfg;
        *self.blocks[id].get_or_insert_with(|| {
            let block = dfg.make_block();
            for &phi in &self.graph.blocks[id].phis {
                self.values[phi] = Some(dfg.append_block_param(block, type_of(self.graph.nodes[phi].repr)));
            }
            block
        })
    }

    fn all(&mut self, ids: &[Id]) -> SmallVec<[Value; 6]> {
        ids.iter().map(|id| self.value(*id)).collect()
    }

    fn value(&mut self, id: Id) -> Value {
        match (self.graph.value_of(id), self.graph.nodes[id].repr) {
            (Some(bits), Repr::Float) => self.at.ins().f64const(f64::from_bits(bits as u64)),
            (Some(word), _) => self.word(word),
            (None, repr) => {
                let is_test = matches!((self.graph.nodes[id].op, repr), (Op::Compare(_), Repr::Word));
                let value = if is_test {
                    self.condition(id, false)
                } else {
                    self.values[id].expect("a value precedes its uses")
                };
                if self.at.func.dfg.value_type(value).bits() < 64 { self.at.ins().uextend(I64, value) } else { value }
            }
        }
    }

    fn word(&mut self, value: i64) -> Value {
        self.at.ins().iconst(I64, value)
    }
}
