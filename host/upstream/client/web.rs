//! A server over Streamable HTTP, under the rules that downloads have for TLS and proxies.

use std::collections::HashMap;

use http::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use url::Url;

use super::Fault;
use crate::net::client;
use crate::upstream::Launch;

pub(super) fn start(
    url: &Url,
    launch: &Launch,
    longest: usize,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Fault> {
    let mut headers = HashMap::new();
    for (name, value) in &launch.given {
        let (Ok(key), Ok(mut value)) = (name.parse::<HeaderName>(), HeaderValue::from_str(value)) else {
            return Err(Fault::new(format!("has a value for the header `{name}` that no header can carry")));
        };
        value.set_sensitive(true);
        headers.insert(key, value);
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers)
        .max_sse_event_size(longest)
        .max_json_response_size(longest)
        // A new session may be with another server, and would get the call before it was compared.
        .reinit_on_expired_session(false);
    let client = client::for_origin(url).map_err(|error| Fault::new("cannot be reached").with(error))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
