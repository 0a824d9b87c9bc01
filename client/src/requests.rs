//! The requests that involve no folder and no cache: users, and reading a database.

use argot_proto::v1::read_request::Content;
use argot_proto::v1::{self, Role, Script, User, WhoAmIResponse};
use argot_vm::ScriptPath;
use tonic::{Code, Response, Streaming};

use crate::{Client, Database, Error, Target};

impl Client {
    pub fn who_am_i(&self) -> Result<WhoAmIResponse, Error> {
        self.read(async |session| Ok(session.users().who_am_i(v1::WhoAmIRequest {}).await?.into_inner()))
    }

    /// Gives the new user's token, which cannot be had again.
    pub fn add_user(&self, name: &str, role: Role) -> Result<String, Error> {
        let request = v1::AddUserRequest { name: name.into(), role: role.into() };
        self.write(async |session| Ok(session.users().add_user(request).await?.into_inner().token))
    }

    pub fn users(&self) -> Result<Vec<User>, Error> {
        self.read(async |session| Ok(session.users().list_users(v1::ListUsersRequest {}).await?.into_inner().users))
    }

    pub fn disable_user(&self, name: &str) -> Result<User, Error> {
        let request = v1::DisableUserRequest { name: name.into() };
        self.write(async |session| Ok(session.users().disable_user(request).await?.into_inner()))
    }

    /// The scripts at or under `paths`, or all of them, without their sources. With `changes_only`, just those that the
    /// database lays over prod.
    pub fn list(&self, database: &Database, paths: &[ScriptPath], changes_only: bool) -> Result<Vec<Script>, Error> {
        let (target, paths, content) = (database.to_string(), spellings(paths), Content::None.into());
        let request = v1::ReadRequest { target, paths, content, changes_only };
        let messages = self.read(async |session| collect(session.scripts().read(request.clone()).await?).await)?;
        Ok(messages.into_iter().flat_map(|message| message.scripts).collect())
    }

    /// A script's source, byte for byte as it was pushed.
    pub fn source(&self, target: &Target) -> Result<String, Error> {
        let listed = self.list(&target.database, std::slice::from_ref(&target.script), false)?;
        let is_wanted = |script: &Script| ScriptPath::parse(&script.path).is_ok_and(|path| path == target.script);
        let script = listed.into_iter().find(is_wanted).ok_or_else(|| Error::Refused {
            code: Code::NotFound,
            message: format!("{target} is a folder; `argot ls {target}` lists its scripts"),
        })?;
        self.fetch_source(&script.path, &script.hash)
    }
}

pub(crate) fn spellings(paths: &[ScriptPath]) -> Vec<String> {
    paths.iter().map(ScriptPath::to_string).collect()
}

pub(crate) async fn collect<T>(response: Response<Streaming<T>>) -> Result<Vec<T>, Error> {
    let (mut stream, mut messages) = (response.into_inner(), Vec::new());
    while let Some(message) = stream.message().await? {
        messages.push(message);
    }
    Ok(messages)
}
