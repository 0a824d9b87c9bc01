// A long-running worker. It fetches each new revision in the background and switches to it between jobs, so that no job
// waits for a fetch and none mixes two revisions. Each line of standard input is a job: a bond's years to maturity.

use std::sync::mpsc;
use std::{io, thread};

use argot_client::{Client, Options, Program, RunError, Target, Vm};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (client, entry) = (Client::from_environment()?, "prod:risk/live".parse::<Target>()?);
    let mut program = client.load(&entry)?;
    let (sender, fetched) = mpsc::channel();
    thread::spawn(move || {
        // The watch's first message covers a promotion that came just before it began.
        for event in client.watch(None) {
            match event.and_then(|_| client.load(&entry)) {
                Ok(newer) => drop(sender.send(newer)),
                Err(error) => eprintln!("prod may have moved on: {error}"),
            }
        }
    });

    let mut vm = start(&program)?;
    for job in io::stdin().lines() {
        let years: i64 = job?.trim().parse()?;
        if let Some(newer) = fetched.try_iter().last() {
            (vm, program) = (start(&newer)?, newer);
        }
        let price = vm.call(program.entry(), "Bond Price", &["EUR".into(), 0.05.into(), years.into()])?;
        println!("revision {}: {price:?}", program.revision().unwrap_or(0));
    }
    Ok(())
}

fn start(program: &Program) -> Result<Vm, RunError> {
    let mut vm = program.vm(Options::default())?;
    vm.register("Market Rate", |_currency| Ok(0.04.into()));
    Ok(vm)
}
