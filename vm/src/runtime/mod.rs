//! The state of one VM, which all engines share: loaded scripts, shapes, types, the host's services and signals.
//!
//! Calls re-enter it at any depth, so it is only ever borrowed shared, and what changes lives in cells.

mod arena;
mod effects;
mod fault;
mod function;
mod script;
mod shapes;
mod signals;
mod snippet;
mod types;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use argot_syntax::ast::{BuiltinId, FuncId};
use foldhash::HashMap;

pub use self::arena::Arena;
pub use self::effects::Context;
pub use self::fault::{Fault, Kind, Outcome};
pub use self::function::{Body, Function, Signature};
pub use self::script::{Script, damaged};
use self::shapes::Shapes;
pub use self::signals::{Interrupter, Signal, Signals, Watchdog};
pub use self::snippet::Snippet;
pub use self::types::{Method, Special, Type};
use crate::bytecode::Code;
pub use crate::bytecode::same_name;
use crate::graph::Graph;
use crate::value::shape::Shape;
use crate::value::{Tag, Value, heap};
use crate::{Data, Options, Scripts, builtins, interpreter, native, tree};

pub type HostFunction = dyn Fn(&[Data]) -> Result<Data, String>;

/// Fields are dropped in this order. Dropping a record reads its shape, so all that holds values precedes `shapes`.
pub struct Runtime {
    /// First, as its signal's handler reads the rest.
    pub(crate) sampler: OnceCell<Box<crate::sampler::Sampler>>,
    pub options: Options,
    pub signals: Arc<Signals>,
    pub output: RefCell<Box<dyn Write>>,
    pub host_functions: RefCell<HashMap<String, Box<HostFunction>>>,
    pub(crate) grants: crate::host::Grants,
    pub parallel: crate::parallel::Parallel,
    pub started: OnceCell<Instant>,
    /// The depth of the tree-walker's calls.
    pub depth: Cell<usize>,
    pub error_shape: Cell<Option<&'static Shape>>,
    /// The String of each ASCII character.
    pub characters: Vec<Value>,
    /// What `Type Name` gives for each tag, from its first use.
    pub type_names: [OnceCell<Value>; Tag::COUNT],
    pub observer: Option<Box<crate::watch::Observer>>,
    pub entered: RefCell<crate::embed::Entered>,
    pub graph: Graph,
    pub objects: crate::objects::Session,
    context: Cell<Context>,
    pub patterns: crate::library::pattern::Patterns,
    pub stack: interpreter::Stack,
    pub caches: interpreter::Caches,
    pub native: native::Tier,
    /// The Types that instances have carried to the embedder, or to other threads.
    pub exported_types: RefCell<HashMap<u64, &'static Type>>,
    scripts: Arc<dyn Scripts>,
    loaded: RefCell<HashMap<&'static str, &'static Script>>,
    builtins: Vec<OnceCell<&'static Function>>,
    charged_bytes: Cell<usize>,
    /// Values that inline caches and native code refer to without counting.
    pub constants: Arena,
    /// Scripts and functions, with their tables and sites.
    code: Arena,
    types: Arena,
    methods: Arena,
    pub shapes: Shapes,
    _heap: heap::Lease,
}

impl Runtime {
    /// It is boxed because scripts and native code hold its address.
    pub fn new(scripts: Arc<dyn Scripts>, options: Options) -> Outcome<Box<Runtime>> {
        let lease = heap::Lease::new();
        Ok(Box::new(Runtime {
            sampler: OnceCell::new(),
            signals: Arc::default(),
            output: RefCell::new(crate::embed::standard_output()),
            host_functions: RefCell::default(),
            grants: Default::default(),
            parallel: Default::default(),
            started: OnceCell::new(),
            depth: Cell::new(0),
            error_shape: Cell::new(None),
            characters: (0..128u8)
                .map(|code| Value::string(char::from(code).encode_utf8(&mut [0; 4])))
                .collect::<Outcome<_>>()?,
            type_names: Default::default(),
            observer: None,
            entered: RefCell::default(),
            graph: Graph::default(),
            objects: Default::default(),
            context: Cell::default(),
            patterns: Default::default(),
            stack: interpreter::Stack::new()?,
            caches: Default::default(),
            native: native::Tier::new(&options),
            exported_types: RefCell::default(),
            scripts,
            loaded: RefCell::default(),
            builtins: builtins::ALL.iter().map(|_| OnceCell::new()).collect(),
            charged_bytes: Cell::new(0),
            constants: Arena::default(),
            code: Arena::default(),
            types: Arena::default(),
            methods: Arena::default(),
            shapes: Shapes::default(),
            options,
            _heap: lease,
        }))
    }

    /// Calls a Func or a Type. It may take any argument, and leaves the last value of each in-out one, on errors too.
    pub fn call(&self, callee: &Value, arguments: &mut [Value], in_out: u32) -> Outcome {
        let Some(function) = callee.as_function() else {
            let of =
                callee.as_type().ok_or_else(|| Fault::wrong_type("only a Func or a Type can be called", callee))?;
            return of.construct(self, arguments, in_out);
        };
        function.check_call(arguments.len(), in_out)?;
        match function.body {
            Body::Builtin(builtin) => builtin.call(self, arguments),
            Body::Remembered(method) => method.read(self, arguments),
            Body::Tree(script, tree) => tree::call(self, script, tree, function, callee, arguments),
            Body::Bytecode(_) => match native::call(self, function, arguments) {
                Some(Ok(value)) => Ok(value),
                Some(Err(fault)) => Err(fault),
                None => interpreter::call(self, function, callee, arguments),
            },
        }
    }

    pub fn scripts(&self) -> Arc<dyn Scripts> {
        self.scripts.clone()
    }

    /// The identity by which a Type is found again, when a copy that names it comes back.
    pub fn export_type(&self, of: &'static Type) -> u64 {
        self.exported_types.borrow_mut().insert(of.identity, of);
        of.identity
    }

    /// The value that a built-in name stands for.
    pub fn builtin(&self, id: BuiltinId) -> Value {
        let builtin = builtins::get(id);
        builtin.constant().unwrap_or_else(|| {
            Value::function(self.builtins[id.0 as usize].get_or_init(|| {
                let body = Body::Builtin(builtin);
                self.code.keep(Function::new(body, FuncId(id.0), builtin.signature, Code::default(), &[], 0))
            }))
        })
    }

    pub fn keep_function(&self, function: Function) -> &'static Function {
        self.code.keep(function)
    }

    #[inline]
    pub fn character(&self, c: char) -> Outcome {
        self.characters.get(c as usize).cloned().map_or_else(|| Value::string(c.encode_utf8(&mut [0; 4])), Ok)
    }

    /// Counts, against the memory limit, what a script made that lasts as long as the VM.
    pub fn charge(&self, bytes: usize) {
        self.charged_bytes.update(|total| total + bytes);
        heap::charge(bytes);
    }

    #[allow(unsafe_code)]
    pub fn pinned(&self) -> &'static Runtime {
        // SAFETY: a runtime exists only in the box that `new` made, and the result is kept only in its own arenas.
        unsafe { &*std::ptr::from_ref(self) }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        heap::refund(self.charged_bytes.get());
    }
}
