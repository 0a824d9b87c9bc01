//! `login` and `user`.

use std::io::{self, IsTerminal};

use argot_client::messages::{Role, User};
use argot_client::{Client, Settings};
use serde_json::json;

use crate::arguments::{self, Login};
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_json, print_table, word};
use crate::tokens::hand_over;

pub fn login(arguments: Login) -> Outcome {
    if arguments.token.is_some() {
        note("warning: other users of this machine can see --token; leave it out, and give the token when asked");
    }
    let given = Settings {
        server: arguments.server,
        token: arguments.token,
        ca: arguments.ca,
        cache: arguments.cache,
        cache_mib: None,
    };
    let mut settings = given.or(Settings::from_environment()?);
    if settings.token.is_none() {
        settings.token = Some(read_token().map_err(Failure::to("read the token"))?);
    }
    // Logging in is how damaged settings are mended, so they are no obstacle.
    let mut saved = Settings::saved().unwrap_or_default();
    // Another server may have a public certificate, which the earlier one's authority would shut out.
    if settings.server.is_some() && settings.servers() != saved.servers() {
        saved.ca = None;
    }
    let mut settings = settings.or(saved);
    settings.ca = settings.ca.map(std::path::absolute).transpose().map_err(Failure::to("find the authorities"))?;
    settings.cache = settings.cache.map(std::path::absolute).transpose().map_err(Failure::to("find the cache"))?;

    let user = Client::new(settings.clone())?.who_am_i()?.user.unwrap_or_default();
    let file = settings.save()?;
    let server = settings.servers().join(",");
    note(format_args!("Logged in to {server} as {} ({}); saved in {}", user.name, role(&user), file.display()));
    if Settings::from_environment()?.token.is_some() {
        note(format_args!("warning: ARGOT_TOKEN is set, and overrides what was saved until you unset it"));
    }
    Ok(())
}

pub fn manage(command: arguments::User) -> Outcome {
    let client = crate::client()?;
    match command {
        arguments::User::Add { name, role, lifetime } => {
            hand_over(&client.add_user(&name, one_role(&role)?, lifetime.expires)?)
        }
        arguments::User::List(format) if format.json => {
            let describe = |user: &User| json!({"name": user.name, "role": role(user), "disabled": user.disabled});
            print_json(&client.users()?.iter().map(describe).collect())
        }
        arguments::User::List(_) => print_table(
            (client.users()?.iter())
                .map(|user| [user.name.clone(), role(user), if user.disabled { "disabled" } else { "" }.to_owned()]),
        ),
        arguments::User::Disable { name } => print(format_args!("Disabled {}", client.disable_user(&name)?.name)),
    }
}

fn one_role(roles: &[arguments::Role]) -> Outcome<Role> {
    use arguments::Role::{Data, Worker};
    match roles {
        [role] => Ok((*role).into()),
        [Worker, Data] | [Data, Worker] => Ok(Role::Data),
        _ => Err(Failure::Usage("a user has one role, and only a worker can also have `data`; add two users".into())),
    }
}

fn read_token() -> io::Result<String> {
    if io::stdin().is_terminal() { rpassword::prompt_password("Token: ") } else { io::read_to_string(io::stdin()) }
}

fn role(user: &User) -> String {
    word(user.role().as_str_name(), "ROLE_")
}

impl From<arguments::Role> for Role {
    fn from(role: arguments::Role) -> Self {
        match role {
            arguments::Role::Developer => Role::Developer,
            arguments::Role::Reviewer => Role::Reviewer,
            arguments::Role::Worker => Role::Worker,
            arguments::Role::Data => Role::Data,
            arguments::Role::Admin => Role::Admin,
        }
    }
}
