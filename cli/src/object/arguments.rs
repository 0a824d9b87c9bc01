//! The grammar of `object`. Its comments are the text of `--help`.

use std::path::PathBuf;

use argot_client::stored::Moment;
use clap::{Args, Subcommand, ValueEnum};

use crate::arguments::Format;

#[derive(Subcommand)]
pub enum Command {
    /// List the objects of a Class, or else the Classes
    List {
        class: Option<String>,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        format: Format,
    },
    /// Print an object's fields
    Show(One),
    /// List an object's versions, newest first
    History(One),
    /// Print the objects of a Class, in a form that `import` reads back exactly
    Export {
        class: String,
        #[command(flatten)]
        selection: Selection,
        #[arg(long, ignore_case = true, default_value = "json")]
        format: FileFormat,
    },
    /// Save each row of a JSON or CSV file as an object in your overlay, all or none
    Import(Import),
    /// Delete objects, in your overlay
    Delete {
        class: String,
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Take objects out of your overlay, so that prod's show again
    Revert {
        #[arg(required_unless_present = "all")]
        class: Option<String>,
        /// [default: all of the Class]
        names: Vec<String>,
        /// Empty the overlay
        #[arg(long, conflicts_with = "class")]
        all: bool,
    },
}

#[derive(Args)]
pub struct View {
    /// prod, dev or dev/USER [default: dev, which is your overlay on prod; with the data role, prod]
    #[arg(long, value_name = "DATABASE")]
    pub db: Option<String>,
    /// A sequence number, a time in UTC (2027-01-31, 2027-01-31T09:30:00Z), or how long ago, as in 12h
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub as_of: Option<Moment>,
}

#[derive(Args)]
pub struct Selection {
    /// Only the objects that were stored with this value, which may be written as JSON
    #[arg(long = "where", value_name = "FIELD=VALUE", value_parser = pair, requires = "class")]
    pub condition: Option<(String, String)>,
    #[command(flatten)]
    pub view: View,
}

#[derive(Args)]
pub struct One {
    pub class: String,
    pub name: String,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Import {
    pub class: String,
    pub file: PathBuf,
    /// [default: by the file's extension, or else by its first character]
    #[arg(long, ignore_case = true)]
    pub format: Option<FileFormat>,
    /// The column or key that names each object, and stays a field too [default: Name, which does not]
    #[arg(long, value_name = "COLUMN")]
    pub name: Option<String>,
    /// A CSV column's type, in place of a guess: String, Int, Float, Decimal, Date, Time, Bool, JSON, or @CLASS for references
    #[arg(long = "column", value_name = "COLUMN=TYPE", value_parser = pair)]
    pub columns: Vec<(String, String)>,
    /// An option of `Parse CSV`, as in "Date Order=DMY"
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = pair)]
    pub options: Vec<(String, String)>,
    /// As in windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long)]
    pub encoding: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FileFormat {
    Json,
    Csv,
}

fn moment(text: &str) -> Result<Moment, String> {
    let time = || crate::times::unix_ms(text).map_err(|mend| format!("give a sequence number, or {mend}"));
    text.parse().map(Moment::Sequence).or_else(|_| time().map(Moment::UnixMs))
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("it needs an `=`")
}
