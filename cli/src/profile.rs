//! `argot profile`: runs a script, and tells where its time went.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use argot_client::{Engine, Program, ScriptPath};
use argot_profiler::{Profile, Remark, Row, Topic};
use clap::Args;
use serde_json::json;

use crate::arguments::{Format, Run, Source};
use crate::destination::Destination;
use crate::failure::{Failure, Outcome};
use crate::limits::{FEW_SAMPLES, MAX_SOURCE_CHARACTERS};
use crate::terminal::{counted, hint, note, print, print_json, print_lines, print_table};

#[derive(Args)]
pub struct Arguments {
    /// Write a flame graph, for a browser
    #[arg(long, value_name = "FILE.svg", alias = "flamegraph")]
    flame: Option<PathBuf>,
    /// Write the profile in pprof's format
    #[arg(long, value_name = "FILE.pb.gz")]
    pprof: Option<PathBuf>,
    /// How many functions, lines and remarks to show. JSON has them all
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 15)]
    top: usize,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    run: Run,
}

pub fn profile(Arguments { flame, pprof, top, format, run }: Arguments) -> Outcome {
    if run.engine == Some(Engine::Tree) {
        return Err(Failure::Usage(
            "the tree engine cannot be profiled; use --engine bytecode, or leave it out".into(),
        ));
    }
    let has_source = !(run.program.offline && matches!(run.program.source, Source::Served(_)));
    let (program, mut vm) = crate::run::prepare(run)?;
    let create = |path: Option<PathBuf>| path.as_deref().map(Destination::create).transpose();
    let (flame, pprof, interrupter) = (create(flame)?, create(pprof)?, vm.interrupter());
    crate::prompt::on_interrupt(move || interrupter.interrupt())?;
    // Buffered as under `argot run`, so that printing costs what it does there.
    vm.set_output(crate::terminal::script_output(io::stderr()));
    let profile = Profile::of_run(&mut vm, program.entry()).map_err(Failure::to("start the profiler"))?;

    let (title, has_files) = (program.entry().as_str(), flame.is_some() || pprof.is_some());
    let written = [
        flame.map_or(Ok(()), |it| it.write(|file| profile.write_flame_graph(title, file))),
        pprof.map_or(Ok(()), |it| it.write(|file| profile.write_pprof(title, file))),
    ];
    let shown =
        if format.json { print_json(&describe(&profile)) } else { show(&profile, top, has_source.then_some(&program)) };
    if profile.samples() < FEW_SAMPLES {
        note("The run was too short for exact shares. Give the script a second or more of work.");
    } else if !has_files {
        hint("To see who calls what: argot profile --flame FILE.svg SCRIPT");
    }
    written.into_iter().collect::<Outcome>()?;
    profile.outcome?;
    shown
}

fn show(profile: &Profile, top: usize, program: Option<&Program>) -> Outcome {
    let (functions, time) = (profile.functions(), profile.time());
    print(summary(profile, &functions))?;
    if functions.is_empty() {
        return Ok(());
    }
    let head = |words: [&str; 6]| [words.map(String::from)];
    let cells = |row: &Row, last: String| {
        let (function, own_ms) = (profile.function(row.function), row.own.as_millis());
        let (place, [own, total]) =
            (format!("{}:{}", function.script, row.line), [row.own, row.total].map(|it| percent(it, time)));
        [format!("{own:>6}"), format!("{own_ms:>7}"), format!("{total:>6}"), function.name.clone(), place, last]
    };
    print("")?;
    let rows = functions.iter().take(top).map(|row| cells(row, tiers(row)));
    print_table(head(["  Self", "Self ms", " Total", "Function", "Place", "Ran as"]).into_iter().chain(rows))?;
    print("")?;
    let mut sources = HashMap::new();
    let rows = profile.lines().into_iter().take(top).map(|row| {
        let script = &profile.function(row.function).script;
        // An image has no source, and the line's number must then do.
        let source = sources.entry(script).or_insert_with(|| program?.source(&ScriptPath::parse(script).ok()?).ok());
        cells(&row, source.as_deref().and_then(|source| excerpt(source, row.line)).unwrap_or_default())
    });
    print_table(head(["  Self", "Self ms", " Total", "Function", "Line", "Source"]).into_iter().chain(rows))?;
    print_lines(
        profile
            .remarks()
            .iter()
            .take(top)
            .map(|remark| format!("\n{}\n  {}\n  {}", headline(profile, remark), remark.reason, remark.advice)),
    )
}

fn summary(profile: &Profile, functions: &[Row]) -> String {
    let (time, samples, elapsed) = (profile.time(), profile.samples(), profile.elapsed.as_secs_f64());
    if samples == 0 {
        return format!("No samples were taken in {elapsed:.3} s.");
    }
    let (native, parallel) = (functions.iter().map(|row| row.native).sum(), profile.recording.parallel_time);
    let threads = format!(", and {} on the threads of Parallel Transform", percent(parallel, time));
    format!(
        "{:.3} s of processor time in {elapsed:.3} s, from {}. {} ran as machine code{}.",
        time.as_secs_f64(),
        counted(samples, "sample"),
        percent(native, time),
        if parallel.is_zero() { "" } else { &threads },
    )
}

/// As in "inlined", or "native 80%, bytecode 20%".
fn tiers(row: &Row) -> String {
    let parts = [("native", row.native - row.inlined), ("inlined", row.inlined), ("bytecode", row.own - row.native)];
    let shares = parts.map(|(tier, time)| (tier, (100.0 * time.div_duration_f64(row.own)).round()));
    let word = |(tier, share): (&str, f64)| if share < 100.0 { format!("{tier} {share}%") } else { tier.to_owned() };
    shares.into_iter().filter(|(_, share)| *share > 0.0).map(word).collect::<Vec<_>>().join(", ")
}

fn headline(profile: &Profile, remark: &Remark) -> String {
    let function = profile.function(remark.function);
    let what = match remark.topic {
        Topic::NotCompiled => "was not compiled to machine code".to_owned(),
        Topic::Left { count, has_recovered } => format!(
            "left machine code {}{}",
            if count == 1 { "once".to_owned() } else { format!("{count} times") },
            if has_recovered { ", and was then compiled again to allow for it" } else { "" },
        ),
    };
    format!("{}:{}: {} {what}.", function.script, remark.line, function.name)
}

fn excerpt(source: &str, line: u32) -> Option<String> {
    let text = source.trim_start_matches('\u{FEFF}').lines().nth(line.checked_sub(1)? as usize)?.trim();
    let end = text.char_indices().nth(MAX_SOURCE_CHARACTERS);
    Some(end.map_or(text.to_owned(), |(end, _)| format!("{} ...", &text[..end])))
}

fn percent(part: Duration, whole: Duration) -> String {
    format!("{:.1}%", 100.0 * part.div_duration_f64(whole))
}

fn describe(profile: &Profile) -> serde_json::Value {
    let ms = |time: Duration| time.as_micros() as f64 / 1000.0;
    let row = |row: &Row| {
        let function = profile.function(row.function);
        json!({
            "function": function.name, "script": function.script, "line": row.line, "self_ms": ms(row.own),
            "total_ms": ms(row.total), "native_ms": ms(row.native), "inlined_ms": ms(row.inlined),
        })
    };
    let remark = |Remark { function, line, topic, reason, advice }: Remark| {
        let (function, (kind, count, recovered)) = (
            profile.function(function),
            match topic {
                Topic::NotCompiled => ("not compiled", None, None),
                Topic::Left { count, has_recovered } => ("left", Some(count), Some(has_recovered)),
            },
        );
        json!({
            "function": function.name, "script": function.script, "line": line, "kind": kind, "count": count,
            "recovered": recovered, "reason": reason, "advice": advice,
        })
    };
    json!({
        "processor_ms": ms(profile.time()),
        "parallel_ms": ms(profile.recording.parallel_time),
        "elapsed_ms": ms(profile.elapsed),
        "samples": profile.samples(),
        "error": profile.outcome.as_ref().err().map(ToString::to_string),
        "functions": profile.functions().iter().map(row).collect::<Vec<_>>(),
        "lines": profile.lines().iter().map(row).collect::<Vec<_>>(),
        "remarks": profile.remarks().into_iter().map(remark).collect::<Vec<_>>(),
    })
}
