// A worker that prices a bond with the example library in prod, at a rate that the host supplies.

use argot_client::{Client, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::from_environment()?;
    let program = client.load(&"prod:risk/live".parse()?)?;
    let mut vm = program.vm(Options::default())?;
    vm.register("Market Rate", |_currency| Ok(0.04.into()));
    let price = vm.call(program.entry(), "Bond Price", &["EUR".into(), 0.05.into(), 10.into()])?;
    println!("{price:?}");
    Ok(())
}
