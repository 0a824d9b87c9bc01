//! Writes the first inputs of each target into a folder, from the project's scripts and generated ones, and a dictionary.
//! It fails unless each target accepts its first and last seed, so that none comes to test only a refusal.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use argot_fuzz::{execution, image, parser, records};
use walkdir::WalkDir;

const FOLDERS: [&str; 5] = ["vm/tests", "std", "examples", "bench/programs", "cli/tests/objects"];
const GENERATED: u64 = 24;
/// Larger scripts slow every run, and spread the changes thin.
const MAX_SCRIPT_BYTES: usize = 4096;
const WORDS: &str = r#"Func( Const( Link( Type( Class( If( }Else{ While( For( Each( Break() Continue() Return( Try{ }Catch(E){
    Transform( Filter( Fold( Sort( ** += ++ && || == <= ? : & // /* */ ` \u{ $" 0x 1e9 9223372036854775807 #! ß İ
    {"$float": {"$date": {"$time": {"$decimal": {"$set": {"$map": {"$instance": {"$ref": [UTC] -Infinity"#;

type Target = (&'static str, fn(&[String]) -> Vec<Vec<u8>>, fn(&[u8]) -> bool);

const TARGETS: [Target; 4] = [
    ("parser", parser::seeds, parser::run),
    ("image", image::seeds, image::run),
    ("execution", execution::seeds, execution::run),
    ("records", records::seeds, records::run),
];

fn main() -> Result<(), Box<dyn Error>> {
    let corpus = PathBuf::from(env::args_os().nth(1).ok_or("name the folder for the seeds")?);
    let scripts = scripts()?;
    for (name, seeds, run) in TARGETS {
        let (folder, seeds) = (corpus.join(name), seeds(&scripts));
        fs::create_dir_all(&folder)?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("seed-{number}")), seed)?;
        }
        assert!([seeds.first(), seeds.last()].into_iter().all(|seed| seed.is_some_and(|seed| run(seed))), "{name}");
        eprintln!("{name}: {} seeds", seeds.len());
    }
    let entry = |word: &str| format!("\"{}\"\n", word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>());
    Ok(fs::write(corpus.join("words.dict"), WORDS.split_whitespace().map(entry).collect::<String>())?)
}

fn scripts() -> Result<Vec<String>, Box<dyn Error>> {
    let (root, mut scripts) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), Vec::new());
    for entry in FOLDERS.iter().flat_map(|folder| WalkDir::new(root.join(folder)).sort_by_file_name()) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "argot") {
            scripts.push(fs::read_to_string(path)?);
        }
    }
    // The main script of each, which then links itself.
    let main = |program: String| program.split("\n//// ").next().map(str::to_owned);
    scripts.extend((0..GENERATED).map(argot_generator::generate).filter_map(main));
    scripts.retain(|script| script.len() <= MAX_SCRIPT_BYTES);
    Ok(scripts)
}
