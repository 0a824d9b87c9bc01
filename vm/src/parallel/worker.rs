//! One of the threads: it takes a callback, and then parts of the Array, until it is told that there are no more.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use super::crew::{Order, Report};
use super::give_up;
use super::mirror::Mirror;
use super::pack::Parcel;
use crate::runtime::{Context, Outcome, Runtime};
use crate::sampler::{self, Session};
use crate::value::{Value, heap};
use crate::{Interrupter, Options, Scripts, Vm, graph};

/// A thread's connection to the caller.
pub struct Line {
    pub number: usize,
    pub orders: Receiver<Order>,
    pub reports: Sender<(usize, Report)>,
}

impl Line {
    pub fn report(&self, report: Report) -> Outcome<()> {
        self.reports.send((self.number, report)).map_err(|_| give_up())
    }
}

/// However the thread ends, the caller must not wait for it.
impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.report(Report::Failed);
    }
}

pub fn serve(
    scripts: Arc<dyn Scripts>,
    options: Options,
    session: Option<Arc<Session>>,
    line: Line,
    ready: Sender<Interrupter>,
) {
    let Ok(mut vm) = Vm::new(scripts, options) else { return };
    if session.is_some_and(|session| sampler::start(vm.runtime(), session).is_err()) {
        return;
    }
    let _ = ready.send(vm.interrupter());
    let _ = vm.enter(|runtime| {
        runtime.parallel.is_busy.set(true);
        runtime.grants.are_the_callers.set(true);
        let line = &runtime.parallel.mirror.get_or_init(|| Box::new(Mirror::new(line))).line;
        while let Ok(Order::Start { callback, memory_bytes, is_in_constant }) = line.orders.recv() {
            let job = || runtime.within(Context::Parallel, || work(runtime, line, &callback.open(runtime)?));
            let job = || if is_in_constant { graph::for_constant(runtime, job) } else { job() };
            heap::with_limit(Some(memory_bytes), &runtime.signals, job)?;
        }
        Ok(())
    });
    sampler::finish(vm.runtime());
}

fn work(runtime: &Runtime, line: &Line, callback: &Value) -> Outcome {
    while let Ok(Order::Items(items)) = line.orders.recv() {
        let (items, mut results) = ({ items }.open(runtime)?, Value::empty_array()?);
        for item in items.as_items().ok_or_else(give_up)?.iter() {
            let Ok(result) = runtime.call(callback, &mut [item], 0) else { break };
            results.push(result)?;
        }
        let results = Parcel::of_items(runtime, results.as_items().ok_or_else(give_up)?)?;
        line.report(Report::Results { results, heap_bytes: heap::used_bytes() })?;
    }
    Ok(Value::NULL)
}
