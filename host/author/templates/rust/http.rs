//! A GET request through `wasi:http`. toolpen sends it only if a rule in pack.toml allows it.

use std::io::Read;

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// Asks `https://{host}{path}`. A redirect is returned, and not followed.
pub fn get(host: &str, path: &str) -> Result<Response, String> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(&Scheme::Https)).map_err(|()| "the scheme is not valid")?;
    request.set_authority(Some(host)).map_err(|()| "the host is not valid")?;
    request.set_path_with_query(Some(path)).map_err(|()| "the path is not valid")?;

    let pending = outgoing_handler::handle(request, None).map_err(|code| code.to_string())?;
    pending.subscribe().block();
    let outcome = pending.get().and_then(Result::ok).expect("it is ready, and is taken once");
    let response = outcome.map_err(|code| code.to_string())?;

    let incoming = response.consume().expect("it is taken once");
    let mut stream = incoming.stream().expect("it is taken once");
    let mut body = Vec::new();
    stream.read_to_end(&mut body).map_err(|error| error.to_string())?;
    Ok(Response { status: response.status(), body })
}
