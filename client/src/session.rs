//! A connection that signs each request, and the services on it.

use argot_proto::MAX_RESPONSE_BYTES;
use argot_proto::v1::audit_client::AuditClient;
use argot_proto::v1::cluster_client::ClusterClient;
use argot_proto::v1::loader_client::LoaderClient;
use argot_proto::v1::objects_client::ObjectsClient;
use argot_proto::v1::recovery_client::RecoveryClient;
use argot_proto::v1::reviews_client::ReviewsClient;
use argot_proto::v1::scripts_client::ScriptsClient;
use argot_proto::v1::users_client::UsersClient;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::{Client, Error};

#[derive(Clone)]
pub(crate) struct Session(pub Signed);

type Signed = InterceptedService<Channel, Headers>;

#[derive(Clone)]
pub(crate) struct Headers(pub MetadataMap);

impl Client {
    pub(crate) fn headers(&self, request_id: Option<&str>) -> Result<Headers, Error> {
        let token = argot_proto::bare_token(self.settings.token.as_deref().ok_or(Error::NoToken)?);
        let mut bearer = AsciiMetadataValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::Invalid("the token holds characters that no token has; copy it again".into()))?;
        bearer.set_sensitive(true);
        let mut headers = MetadataMap::new();
        headers.insert("authorization", bearer);
        if let Some(id) = request_id {
            headers.insert("argot-request", id.parse().expect("it is hexadecimal"));
        } else if !self.staleness.is_zero() {
            headers.insert("argot-staleness-ms", u64::try_from(self.staleness.as_millis()).unwrap_or(u64::MAX).into());
        }
        Ok(Headers(headers))
    }
}

impl Session {
    pub fn audit(&self) -> AuditClient<Signed> {
        AuditClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn cluster(&self) -> ClusterClient<Signed> {
        ClusterClient::new(self.0.clone())
    }

    pub fn loader(&self) -> LoaderClient<Signed> {
        LoaderClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn objects(&self) -> ObjectsClient<Signed> {
        ObjectsClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn recovery(&self) -> RecoveryClient<Signed> {
        RecoveryClient::new(self.0.clone())
    }

    pub fn scripts(&self) -> ScriptsClient<Signed> {
        ScriptsClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn reviews(&self) -> ReviewsClient<Signed> {
        ReviewsClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn users(&self) -> UsersClient<Signed> {
        UsersClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }
}

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().as_mut().extend(self.0.clone().into_headers());
        Ok(request)
    }
}
