//! The `Users` service.

use argot_migrations::current::{Action, Role, TokenAction, User, UserName, keys};
use argot_proto::v1;
use argot_proto::v1::users_server::Users;
use tonic::{Request, Response};

use super::pages::Replies;
use super::tokens::{draw, within_lifetime};
use super::{Reply, Service, admit};
use crate::access::Access;
use crate::error::{Error, Result, blocking};
use crate::names;
use crate::pass::callers_token;
use crate::view::head;

#[tonic::async_trait]
impl Users for Service {
    type ListTokensStream = Replies<v1::Token>;

    async fn who_am_i(&self, request: Request<v1::WhoAmIRequest>) -> Reply<v1::WhoAmIResponse> {
        let (caller, _) = admit(request, Access::ReadProd)?;
        Ok(Response::new(v1::WhoAmIResponse {
            user: Some(describe(caller)),
            cluster_id: self.index().require(&keys::cluster())?.to_string(),
            revision: head(self.index())?.0,
            bytecode_version: argot_vm::BYTECODE_VERSION,
            token: Some(self.describe_token(callers_token()?)?),
        }))
    }

    async fn add_user(&self, request: Request<v1::AddUserRequest>) -> Reply<v1::AddUserResponse> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        let name = names::user_name(&request.name)?;
        let (role, _) = ROLES
            .into_iter()
            .find(|(_, role)| *role == request.role())
            .ok_or_else(|| Error::BadInput("a user needs a role: developer, reviewer, worker, data or admin".into()))?;
        let (token, new) = draw(request.lifetime_ms)?;
        let action = match new.lifetime_ms {
            Some(_) => Action::Token(TokenAction::AddUser { name: name.clone(), role, new }),
            None => Action::AddUser { name: name.clone(), role, token: new.hash },
        };
        let v1::IssuedToken { token, details } = self.issue(&caller.name, action, token).await?;
        Ok(Response::new(v1::AddUserResponse { user: Some(self.describe_user(&name)?), token, details }))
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

    async fn add_token(&self, request: Request<v1::AddTokenRequest>) -> Reply<v1::IssuedToken> {
        let (caller, request) = admit(request, Access::KeepTokens)?;
        let user = if request.user.is_empty() { caller.name.clone() } else { names::user_name(&request.user)? };
        let (token, new) = draw(request.lifetime_ms)?;
        let action = Action::Token(TokenAction::Add { user, new, replace: request.replace });
        Ok(Response::new(self.issue(&caller.name, action, token).await?))
    }

    async fn list_tokens(&self, request: Request<v1::ListTokensRequest>) -> Reply<Self::ListTokensStream> {
        let (caller, request) = admit(request, Access::KeepTokens)?;
        Ok(Response::new(self.tokens(caller, request).await?))
    }

    async fn rotate_token(&self, request: Request<v1::RotateTokenRequest>) -> Reply<v1::IssuedToken> {
        let (caller, request) = admit(request, Access::KeepTokens)?;
        let old = if request.id.is_empty() { callers_token()? } else { self.find_token(&request.id)? };
        let (token, new) = draw(request.lifetime_ms)?;
        let action = Action::Token(TokenAction::Rotate { old, new, overlap_ms: within_lifetime(request.overlap_ms)? });
        Ok(Response::new(self.issue(&caller.name, action, token).await?))
    }

    async fn revoke_token(&self, request: Request<v1::RevokeTokenRequest>) -> Reply<v1::Token> {
        let (caller, request) = admit(request, Access::KeepTokens)?;
        let hash = self.find_token(&request.id)?;
        self.cluster.propose(&caller.name, Vec::new(), Action::Token(TokenAction::Revoke(hash))).await?;
        Ok(Response::new(self.describe_token(hash)?))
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
