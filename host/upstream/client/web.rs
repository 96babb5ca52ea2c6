//! A server over Streamable HTTP, under the rules that downloads have for TLS and proxies.

use std::collections::HashMap;

use http::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use url::Url;

use super::Fault;
use crate::contract::limits::CONNECT_TIMEOUT;
use crate::net::{proxy, tls};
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
    let client = client(url).map_err(|error| Fault::new("cannot be reached").with(error))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn client(url: &Url) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
    let tls = tls::client(if url.scheme() == "https" { tls::system_certificates() } else { Vec::new() })?;
    let builder = reqwest::Client::builder()
        .user_agent(concat!("toolpen/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls)
        .connect_timeout(CONNECT_TIMEOUT)
        // The endpoint is part of the identity, and the headers are for it alone.
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();
    let proxy = proxy::for_url(url, |name| std::env::var(name).ok())?;
    let proxy = proxy
        .map(|proxy| reqwest::Proxy::all(proxy.uri().to_string()))
        .transpose()
        .map_err(reqwest::Error::without_url)?;
    Ok(proxy.into_iter().fold(builder, reqwest::ClientBuilder::proxy).build()?)
}
