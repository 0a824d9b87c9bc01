//! `token`. A new token goes to standard output, alone, and what is known of it to standard error.

use std::path::PathBuf;
use std::time::Duration;

use argot_client::bare_token;
use argot_client::messages::token::State;
use argot_client::messages::{IssuedToken, Token};
use argot_client::{Client, Settings};
use argot_server::RecoveryKey;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::arguments::Format;
use crate::failure::{Failure, Outcome};
use crate::terminal::{hint, note, print, print_json, print_table, time, word};

#[derive(Subcommand)]
pub enum Command {
    /// Make another token, and print it
    Add {
        /// Whose it is, as an admin [default: you]
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        user: Option<String>,
        #[command(flatten)]
        lifetime: Lifetime,
        /// Revoke the user's other tokens. It is needed for another user who is no worker
        #[arg(long)]
        replace: bool,
    },
    /// List your tokens, or everybody's as an admin
    List {
        user: Option<String>,
        /// Also those that no longer work
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
    /// End a token, and print its successor. A saved login moves over by itself
    Rotate {
        /// The id of a token of yours, or of a worker's as an admin [default: the one in use]
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        id: Option<String>,
        /// Let the old token work for this long, as in 1h
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        overlap: Option<Duration>,
        #[command(flatten)]
        lifetime: Lifetime,
    },
    /// End a token at once, with its open calls and web sessions
    Revoke {
        /// As `argot token list` shows it
        id: String,
    },
    /// Replace an admin's lost tokens, on the machine of a running server, and print the new one
    Recover {
        /// That server's data folder, which you must be able to write
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
        #[arg(default_value = "admin")]
        user: String,
    },
}

#[derive(Args)]
pub struct Lifetime {
    /// Have the new token expire after this long, as in 12h or 90d. It never outlives yours
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub expires: Option<Duration>,
}

pub fn token(command: Command) -> Outcome {
    match command {
        Command::Add { user, lifetime, replace } => {
            hand_over(&crate::client()?.add_token(user.as_deref(), lifetime.expires, replace)?)
        }
        Command::List { user, all, format } => list(&crate::client()?.tokens(user.as_deref(), all)?, &format),
        Command::Rotate { id, overlap, lifetime } => {
            rotate(id.as_deref(), lifetime.expires, overlap.unwrap_or_default())
        }
        Command::Revoke { id } => {
            let token = crate::client()?.revoke_token(&id)?;
            print(format_args!("{}'s token {} is {}", token.user, token.id, state(&token)))
        }
        Command::Recover { data, user } => {
            let proof = RecoveryKey::leave_in(&data).map_err(|cause| {
                let (folder, cause) = (data.display(), cause.kind());
                Failure::Request(format!(
                    "cannot write in {folder} ({cause}); name the server's data folder, as its owner"
                ))
            })?;
            let settings = Settings { token: Some(proof.key.clone()), ..Settings::load()? };
            hand_over(&Client::new(settings)?.recover_admin(&user)?)
        }
    }
}

pub fn hand_over(issued: &IssuedToken) -> Outcome {
    print(&issued.token)?;
    match &issued.details {
        Some(Token { id, user, expires_unix_ms: Some(end), .. }) => {
            note(format_args!("{user}'s token {id} expires at {}", time(*end)));
        }
        Some(Token { id, user, .. }) => hint(format_args!("{user}'s token {id} is shown only this once")),
        None => {}
    }
    Ok(())
}

fn rotate(id: Option<&str>, lifetime: Option<Duration>, overlap: Duration) -> Outcome {
    let (client, used) = (crate::client()?, Settings::load()?.token);
    let own = client.who_am_i()?.token.unwrap_or_default().id;
    let issued = client.rotate_token(id, lifetime, overlap)?;
    // The old token is gone, so neither a closed pipe nor a login that cannot be saved may lose the new one.
    let printed = hand_over(&issued);
    if id.is_none_or(|id| id.trim().eq_ignore_ascii_case(&own)) {
        let bare = |token: &Option<String>| token.as_deref().map(bare_token).map(str::to_owned);
        if let Some(saved) = Settings::saved().ok().filter(|saved| bare(&saved.token) == bare(&used)) {
            let file = Settings { token: Some(issued.token), ..saved }.save()?;
            note(format_args!("Saved the new token in {}", file.display()));
        }
        if Settings::from_environment()?.token.is_some() {
            hint("ARGOT_TOKEN holds the old token; set it to the new one");
        }
    }
    printed
}

fn list(tokens: &[Token], format: &Format) -> Outcome {
    if format.json {
        let describe = |token: &Token| {
            let [made_by, made_with] =
                [&token.made_by, &token.made_with].map(|it| Some(it).filter(|it| !it.is_empty()));
            json!({"id": token.id, "user": token.user, "state": state(token), "created": time(token.created_unix_ms),
                   "expires": token.expires_unix_ms.map(time), "made_by": made_by, "made_with": made_with})
        };
        return print_json(&tokens.iter().map(describe).collect());
    }
    print_table(tokens.iter().map(|token| {
        let maker = if token.made_by.is_empty() { String::new() } else { format!(" by {}", token.made_by) };
        let end = match (token.state(), token.expires_unix_ms.map(time)) {
            (State::Active | State::Retiring, Some(end)) => format!("expires {end}"),
            (State::Expired | State::Rotated, Some(end)) => format!("ended {end}"),
            _ => String::new(),
        };
        [
            token.id.clone(),
            token.user.clone(),
            state(token),
            format!("made {}{maker}", time(token.created_unix_ms)),
            end,
        ]
    }))
}

fn state(token: &Token) -> String {
    word(token.state().as_str_name(), "STATE_")
}
