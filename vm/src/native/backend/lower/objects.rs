//! Loading from objects, counting their references and allocating them.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, Value};

use super::{Lowering, TRUSTED};
use crate::native::ir::Width;
use crate::native::services;
use crate::value::array::ALLOCATED_OFFSET;
use crate::value::heap::{CELL_BYTES, MAX_LISTED_BYTES};
use crate::value::{COUNT_OFFSET, Tag, Tags};

impl Lowering<'_> {
    pub(super) fn load(&mut self, address: Value, offset: i32, width: Width, of: ir::Type) -> Value {
        match width {
            Width::Byte => self.at.ins().uload8(I64, TRUSTED, address, offset),
            Width::Half => self.at.ins().load(I32, TRUSTED, address, offset),
            Width::Full => self.at.ins().load(of, TRUSTED, address, offset),
        }
    }

    /// A sanitizer sees nothing that machine code does, so under `cfg(fuzzing)` Rust reads each address first.
    pub(super) fn show_sanitizer(&mut self, address: Value, offset: i32) {
        if cfg!(fuzzing) {
            let (touch, offset) = (self.word(services::touch as *const () as i64), self.word(offset.into()));
            self.call_rarely([touch, address, offset]);
        }
    }

    /// Changes the count of a value if it has one, and destroys the value at zero.
    pub(super) fn count(&mut self, tags: Tags, inputs: &[Value], change: i64) {
        let (tag, object) = (inputs[0], inputs[1]);
        let [counted, dead, done] = [(); 3].map(|()| self.at.func.dfg.make_block());
        if !tags.is_within(Tags::COUNTED) {
            let is_counted =
                self.at.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, tag, Tag::FIRST_COUNTED as i64);
            self.at.ins().brif(is_counted, counted, &[], done, &[]);
            self.begin(counted, self.is_cold);
        }
        self.show_sanitizer(object, COUNT_OFFSET);
        let count = self.at.ins().load(I64, TRUSTED, object, COUNT_OFFSET);
        let count = self.at.ins().iadd_imm_s(count, change);
        self.at.ins().store(TRUSTED, count, object, COUNT_OFFSET);
        if change < 0 {
            self.at.ins().brif(count, done, &[], dead, &[]);
            self.begin(dead, true);
            let destroy = |this: &mut Self| [this.word(crate::value::destroy as *const () as i64), tag, object];
            if let Some(lists) = inputs.get(2) {
                self.free_if_small(object, *lists, done);
                let call = destroy(self);
                self.call_rarely(call);
            } else {
                let call = destroy(self);
                self.call(self.convention, &call, &[]);
            }
        } else if tags.is_within(Tags::COUNTED) {
            return;
        }
        self.at.ins().jump(done, &[]);
        self.begin(done, self.is_cold);
    }

    /// Puts an Array that holds no references on its free list and goes to `done`, unless it is large.
    fn free_if_small(&mut self, array: Value, lists: Value, done: ir::Block) {
        let [small, large] = [(); 2].map(|()| self.at.func.dfg.make_block());
        let bytes = self.at.ins().load(I64, TRUSTED, array, ALLOCATED_OFFSET);
        let is_large = self.at.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, bytes, MAX_LISTED_BYTES as i64);
        self.at.ins().brif(is_large, large, &[], small, &[]);
        self.begin(small, true);
        let offset = self.at.ins().ushr_imm_u(bytes, i64::from((CELL_BYTES / size_of::<usize>()).ilog2()));
        let list = self.at.ins().iadd(lists, offset);
        let next = self.at.ins().load(I64, TRUSTED, list, 0);
        self.at.ins().store(TRUSTED, next, array, 0);
        self.at.ins().store(TRUSTED, array, list, 0);
        self.at.ins().jump(done, &[]);
        self.begin(large, true);
    }

    pub(super) fn allocate(&mut self, list: Value, bytes: u32) -> Value {
        let [empty, done] = [(); 2].map(|()| self.at.func.dfg.make_block());
        let cell = self.at.func.dfg.append_block_param(done, I64);
        let first = self.at.ins().load(I64, TRUSTED, list, 0);
        self.at.ins().brif(first, done, &[first.into()], empty, &[]);
        self.begin(empty, true);
        let (refill, bytes) = (self.word(services::refill as *const () as i64), self.word(bytes.into()));
        self.call_rarely([refill, list, bytes]);
        let first = self.at.ins().load(I64, TRUSTED, list, 0);
        self.at.ins().jump(done, &[first.into()]);
        self.begin(done, self.is_cold);
        let next = self.at.ins().load(I64, TRUSTED, cell, 0);
        self.at.ins().store(TRUSTED, next, list, 0);
        cell
    }
}
