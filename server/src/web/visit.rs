//! What a handler is given: the signed-in user, and the fields of a query or a form.

use std::sync::Arc;

use argot_migrations::current::User;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::diff::Alignments;
use super::failure::Failure;
use crate::access::Access;
use crate::error::{Error, Result, blocking};
use crate::names::printable;
use crate::service::Service;
use crate::store::{Index, Store};

#[derive(Clone)]
pub struct Visit {
    pub service: Service,
    pub alignments: Arc<Alignments>,
    pub user: User,
    pub csrf_token: blake3::Hash,
    pub is_unified: bool,
    /// The script asked, and will put the answer into the page.
    pub wants_fragment: bool,
}

pub struct Query<T>(pub T);
pub struct Form<T>(pub T);

impl Visit {
    /// A call of the service by this user, as if it had come over gRPC.
    pub fn call<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.extensions_mut().insert(self.user.clone());
        request
    }

    /// Reads the store, or makes a page, away from the threads that serve connections.
    pub async fn read<T: Send + 'static>(
        &self,
        access: Access,
        read: impl FnOnce(&Visit) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        access.check(&self.user)?;
        let visit = self.clone();
        blocking(move || read(&visit)).await
    }

    /// Only for choosing what a page offers.
    pub fn may(&self, access: Access) -> bool {
        access.check(&self.user).is_ok()
    }

    pub fn store(&self) -> &Store {
        &self.service.store
    }

    pub fn index(&self) -> &Index {
        self.service.index()
    }
}

pub fn decode<T: DeserializeOwned>(fields: &[u8]) -> Result<T> {
    serde_urlencoded::from_bytes(fields).map_err(|error| {
        Error::BadInput(format!(
            "the request cannot be read ({}); start from the first page",
            printable(&error.to_string())
        ))
    })
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Visit, Failure> {
        Ok(head.extensions.remove().ok_or_else(|| Error::Bug("a page has no guard".into()))?)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Query<T>, Failure> {
        Ok(Query(decode(head.uri.query().unwrap_or_default().as_bytes())?))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Form<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Form<T>, Failure> {
        // The guard has read the whole body already.
        let fields = Bytes::from_request(request, state).await.map_err(|error| Error::Bug(error.to_string()))?;
        Ok(Form(decode(&fields)?))
    }
}
