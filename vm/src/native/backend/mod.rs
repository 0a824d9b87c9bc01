//! From a graph to machine code, on a thread of its own, so that the script runs on meanwhile.
//!
//! Each piece of code has its own pages, which are never writable and executable at once, and are freed with it.

mod layout;
mod lower;
mod map;

use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context, ir};
use memmap2::{Mmap, MmapMut};

pub use self::map::CodeMap;
use super::ir::Graph;
use super::passes;

pub struct Job {
    pub graph: Graph,
    /// The function that exits call, and the first argument that they give it.
    pub leave: [usize; 2],
    /// In a sampled VM, where the code must note its stack pointer before it calls Rust.
    pub last_call: Option<usize>,
    pub wants_text: bool,
}

pub struct Product {
    /// The map is empty unless the VM is sampled.
    pub code: Result<(Mmap, CodeMap), String>,
    /// The optimised graph, if it was asked for.
    pub text: String,
}

/// Takes jobs, and gives their products in the same order. Its thread ends when this is dropped.
pub struct Backend {
    jobs: Sender<Job>,
    products: Receiver<Product>,
}

/// What all VMs share.
struct Target {
    isa: OwnedTargetIsa,
    /// See [`lower::preserving_call`].
    preserving_call: Mmap,
}

impl Backend {
    pub fn start() -> Option<Backend> {
        let ((jobs, queue), (finished, products)) = (channel::<Job>(), channel());
        let work = move || {
            let mut context = Context::new();
            queue.iter().try_for_each(|job| finished.send(job.run(&mut context)).ok())
        };
        std::thread::Builder::new().name("argot-compiler".into()).spawn(work).ok()?;
        Some(Backend { jobs, products })
    }

    pub fn submit(&self, job: Job) -> bool {
        self.jobs.send(job).is_ok()
    }

    pub fn next(&self, waits: bool) -> Option<Product> {
        if waits { self.products.recv().ok() } else { self.products.try_recv().ok() }
    }
}

impl Job {
    fn run(mut self, context: &mut Context) -> Product {
        static TARGET: LazyLock<Result<Target, String>> = LazyLock::new(Target::detect);
        passes::optimise(&mut self.graph);
        let code = TARGET.as_ref().map_err(String::clone).and_then(|target| {
            let convention = target.isa.default_call_conv();
            let mut function = lower::lower(&self, convention, target.preserving_call.as_ptr() as usize);
            let labels = self.last_call.map(|_| map::label(&mut function));
            let pages = assemble(&target.isa, context, function)?;
            let map = context.compiled_code().zip(labels).map(|(code, labels)| CodeMap::new(code, &labels));
            Ok((pages, map.unwrap_or_default()))
        });
        Product { code, text: if self.wants_text { self.graph.to_string() } else { String::new() } }
    }
}

impl Target {
    fn detect() -> Result<Target, String> {
        let mut flags = settings::builder();
        // Cranelift's own optimiser finds little after ours, and moves computations to worse places.
        let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [("opt_level", "none"), ("enable_verifier", verifies), ("unwind_info", "false")] {
            flags.set(name, value).map_err(|why| why.to_string())?;
        }
        let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|why| why.to_string())?;
        let preserving_call = assemble(&isa, &mut Context::new(), lower::preserving_call(isa.default_call_conv()))?;
        Ok(Target { isa, preserving_call })
    }
}

fn assemble(isa: &OwnedTargetIsa, context: &mut Context, function: ir::Function) -> Result<Mmap, String> {
    context.clear();
    context.func = function;
    let code = context.compile(&**isa, &mut ControlPlane::default()).map_err(|why| {
        // A release does not verify, and would run such code.
        debug_assert!(!matches!(why.inner, CodegenError::Verifier(_)), "{:?}", why.inner);
        format!("{:?}", why.inner)
    })?;
    if !code.buffer.relocs().is_empty() {
        return Err("the processor lacks an instruction that the code needs".to_owned());
    }
    let install = || {
        let mut pages = MmapMut::map_anon(code.code_buffer().len())?;
        pages.copy_from_slice(code.code_buffer());
        pages.make_exec()
    };
    install().map_err(|why| why.to_string())
}
