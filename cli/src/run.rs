//! `run`, `build` and `disasm`: the commands that take a whole program.

use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::rc::Rc;

use argot_client::stored::Objects;
use argot_client::{
    Access, Cache, Database, Engine, Error, ObjectStore, Options, Program, Settings, Stage, Target, Vm, host,
};

use crate::arguments::{self, Allow, Source};
use crate::failure::{Failure, Outcome};
use crate::terminal::{Escaped, note, print, script_output, scripts};

pub fn run(arguments: arguments::Run) -> Outcome {
    let (program, mut vm) = prepare(arguments)?;
    Ok(vm.run(program.entry())?)
}

/// A program, and a VM that is ready to run it.
pub fn prepare(arguments: arguments::Run) -> Outcome<(ManuallyDrop<Program>, ManuallyDrop<Vm>)> {
    if arguments.program.offline
        && arguments.engine == Some(Engine::Tree)
        && matches!(arguments.program.source, Source::Served(_))
    {
        let reason = "the tree engine needs source, and the cache holds only bytecode";
        return Err(Failure::Usage(format!("{reason}; to run offline, use --engine bytecode")));
    }
    // The process ends with the script, and the system frees its memory faster than destructors would.
    let program = ManuallyDrop::new(load(&arguments.program)?);
    let options =
        Options { engine: arguments.engine.unwrap_or_default(), arguments: arguments.arguments, ..Options::default() };
    let vm = ManuallyDrop::new(start(&program, &arguments.program, &arguments.allow, options)?);
    Ok((program, vm))
}

pub fn build(arguments: arguments::Build) -> Outcome {
    let size = load(&arguments.program)?.write_executable(&arguments.output)?;
    note(format_args!(
        "Wrote {}: {}, {} bytes of code and {} of line tables",
        arguments.output.display(),
        scripts(size.scripts),
        size.code_bytes,
        size.lines_bytes,
    ));
    Ok(())
}

pub fn disassemble(arguments: arguments::Disassemble) -> Outcome {
    let program = load(&arguments.program)?;
    if arguments.native {
        let mut options = Options { arguments: arguments.arguments, ..Options::default() };
        options.stress.compile_at_once = arguments.eager;
        return show_native(&program, start(&program, &arguments.program, &arguments.allow, options)?);
    }
    let stage = if arguments.unoptimised { Stage::Unoptimised } else { Stage::Optimised };
    for (index, script) in program.disassemble(stage)?.enumerate() {
        let (path, listing) = script?;
        print(format_args!("{}script {path}\n{}", if index > 0 { "\n" } else { "" }, listing.trim_end()))?;
    }
    Ok(())
}

/// The native tier compiles for the types that it has seen, so there is no IR without a run.
fn show_native(program: &Program, mut vm: Vm) -> Outcome {
    vm.set_output(script_output(io::stderr()));
    vm.log_native(Box::new(Escaped(io::stdout())));
    vm.run(program.entry())?;
    if vm.statistics().compiled == 0 {
        note("Nothing was compiled in this run. With --eager, code that runs only a few times is compiled too.");
    }
    Ok(())
}

fn start(program: &Program, origin: &arguments::Program, allow: &Allow, options: Options) -> Outcome<Vm> {
    let mut vm = program.vm(options)?;
    grant(&mut vm, program, origin, allow).map(|()| vm)
}

/// Gives every capability to prod's code and the user's own, and only those that they allow to any other.
pub fn grant(vm: &mut Vm, program: &Program, origin: &arguments::Program, allow: &Allow) -> Outcome {
    let is_trusted = match &origin.source {
        Source::Served(target) => target.database.is_trusted(|| caller(origin))?,
        Source::File(_) | Source::Executable(_) => true,
    };
    if grant_host(vm, is_trusted, allow).contains(&Access::Objects) {
        let objects = ObjectStore::new(None, program).with_staleness(origin.max_staleness.unwrap_or_default());
        vm.grant::<dyn Objects>(Rc::new(objects.on_diversion(warn_of_diversion)));
    }
    Ok(())
}

/// Gives what was granted. Code that is not trusted cannot control the terminal either.
pub fn grant_host(vm: &mut Vm, is_trusted: bool, allow: &Allow) -> Vec<Access> {
    if !is_trusted {
        vm.set_output(script_output(io::stdout()));
    }
    let allowed = if is_trusted { Access::ALL.to_vec() } else { allow.lists.concat() };
    host::grant(vm, &allowed);
    allowed
}

fn warn_of_diversion(overlay: &str) {
    note(format_args!(
        "warning: this run writes the overlay {overlay} and not prod's data, as its token lacks the data role"
    ));
}

/// Only the server knows whose the token is.
fn caller(origin: &arguments::Program) -> Outcome<Option<String>> {
    Ok(if origin.offline { None } else { crate::client()?.who_am_i()?.user.map(|user| user.name) })
}

pub fn load(arguments: &arguments::Program) -> Outcome<Program> {
    match &arguments.source {
        Source::Served(target) if arguments.offline => load_offline(target),
        Source::Served(target) => {
            let program = crate::client()?.with_staleness(arguments.max_staleness.unwrap_or_default()).load(target)?;
            if let Some(age) = arguments.max_staleness.map(humantime::format_duration) {
                let revision = program.revision().unwrap_or_default();
                note(format_args!("Using revision {revision}, which was prod's newest at most {age} ago"));
            }
            Ok(program)
        }
        Source::Executable(path) => Ok(Program::from_executable(path)?),
        Source::File(path) => load_file(path),
    }
}

pub fn load_file(path: &Path) -> Outcome<Program> {
    // A local script needs nothing from the saved settings that it cannot do without.
    let cache = Settings::load().map_or_else(|_| Cache::none(), |settings| settings.open_cache());
    Program::from_file(path, &cache).map_err(|error| match &error {
        Error::File { cause, .. } if cause.kind() == ErrorKind::NotFound && path.extension().is_none() => {
            Failure::Request(format!("{error}; name a file with its extension, or a stored script as prod:PATH"))
        }
        _ => error.into(),
    })
}

fn load_offline(target: &Target) -> Outcome<Program> {
    let program = crate::client()?.load_offline(target)?;
    let relation = if matches!(target.database, Database::Prod | Database::ProdAt(_)) { "at" } else { "over prod" };
    note(format_args!(
        "Offline: using {target} as cached {relation} revision {}",
        program.revision().unwrap_or_default()
    ));
    Ok(program)
}
