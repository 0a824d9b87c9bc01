//! The `Users` service.

use argot_migrations::current::{Action, Role, User, UserName, keys};
use argot_proto::v1;
use argot_proto::v1::users_server::Users;
use tonic::{Request, Response};

use super::{Reply, Service, admit};
use crate::access::{Access, new_token};
use crate::error::{Error, Result, blocking};
use crate::names;
use crate::view::head;

#[tonic::async_trait]
impl Users for Service {
    async fn who_am_i(&self, request: Request<v1::WhoAmIRequest>) -> Reply<v1::WhoAmIResponse> {
        let (caller, _) = admit(request, Access::ReadProd)?;
        Ok(Response::new(v1::WhoAmIResponse {
            user: Some(describe(caller)),
            cluster_id: self.index().require(&keys::cluster())?.to_string(),
            revision: head(self.index())?.0,
            bytecode_version: argot_vm::BYTECODE_VERSION,
        }))
    }

    async fn add_user(&self, request: Request<v1::AddUserRequest>) -> Reply<v1::AddUserResponse> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        let name = names::user_name(&request.name)?;
        let (role, _) = ROLES
            .into_iter()
            .find(|(_, role)| *role == request.role())
            .ok_or_else(|| Error::BadInput("a user needs a role: developer, reviewer, worker, data or admin".into()))?;
        let (token, hash) = new_token()?;
        self.cluster
            .propose(&caller.name, Vec::new(), Action::AddUser { name: name.clone(), role, token: hash })
            .await?;
        Ok(Response::new(v1::AddUserResponse { user: Some(self.describe_user(&name)?), token }))
    }

    async fn list_users(&self, request: Request<v1::ListUsersRequest>) -> Reply<v1::ListUsersResponse> {
        admit(request, Access::ManageUsers)?;
        let users = self.index().scan(&keys::users());
        let users = blocking(|| users.map(|user| user.map(describe)).collect()).await?;
        Ok(Response::new(v1::ListUsersResponse { users }))
    }

    async fn disable_user(&self, request: Request<v1::DisableUserRequest>) -> Reply<v1::User> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        let name = names::user_name(&request.name)?;
        self.cluster.propose(&caller.name, Vec::new(), Action::DisableUser { name: name.clone() }).await?;
        Ok(Response::new(self.describe_user(&name)?))
    }
}

const ROLES: [(Role, v1::Role); 5] = [
    (Role::Developer, v1::Role::Developer),
    (Role::Reviewer, v1::Role::Reviewer),
    (Role::Worker, v1::Role::Worker),
    (Role::Data, v1::Role::Data),
    (Role::Admin, v1::Role::Admin),
];

impl Service {
    fn describe_user(&self, name: &UserName) -> Result<v1::User> {
        self.index().require(&keys::user(name)).map(describe)
    }
}

fn describe(user: User) -> v1::User {
    let role = ROLES.into_iter().find(|(role, _)| *role == user.role).map(|(_, role)| role).unwrap_or_default();
    v1::User { name: user.name.0, role: role.into(), disabled: user.disabled, created_unix_ms: user.created_unix_ms }
}
