//! One request through `wasi:http`: standard input is its body, and `KEY` its `x-key` header.

use std::error::Error;
use std::io::{self, Read, Write};

use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme};

pub fn fetch(method: &str, url: &str) -> Result<(), Box<dyn Error>> {
    let address = url.strip_prefix("http://").ok_or("no scheme")?;
    let (authority, path) = address.split_at(address.find('/').ok_or("no path")?);
    let headers = Fields::new();
    if let Ok(key) = std::env::var("KEY") {
        headers.append("x-key", key.as_bytes())?;
    }
    let request = OutgoingRequest::new(headers);
    request.set_method(&Method::Other(method.into())).unwrap();
    request.set_scheme(Some(&Scheme::Http)).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some(path)).unwrap();
    let options = RequestOptions::new();
    let timeout = std::env::var("TIMEOUT_NS").ok().map(|text| text.parse()).transpose()?;
    options.set_first_byte_timeout(timeout).unwrap();

    let body = request.body().unwrap();
    let future = handle(request, Some(options))?;
    let mut sent = Vec::new();
    io::stdin().read_to_end(&mut sent)?;
    body.write().unwrap().write_all(&sent)?;
    OutgoingBody::finish(body, None)?;

    future.subscribe().block();
    let response = future.get().ok_or("not ready")?.unwrap()?;
    drop(future);
    let location = response.headers().get("location").concat();
    eprint!("{}{}", response.status(), String::from_utf8(location)?);
    let body = response.consume().unwrap();
    io::copy(&mut body.stream().unwrap(), &mut io::stdout())?;
    Ok(())
}
