//! What every request must pass, and what every answer says to the browser.
//!
//! A session's token is sent in a header, never in a cookie, so another site cannot borrow it. These checks also keep
//! other sites from signing in with the browser's certificate, and from reading the metrics.

use std::{net::IpAddr, sync::Arc};

use axum::{
    body::to_bytes,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use ferrymq_proto::{Error, Reason};
use tokio::time::timeout;

use crate::{Site, refusal::Refusal, server::PATIENCE};

const MAX_BODY_BYTES: usize = 256 << 10;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&site, request).await {
        Ok(request) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn admit(site: &Site, request: Request) -> Result<Request, Refusal> {
    let (head, body) = request.into_parts();
    let host = text(&head.headers, header::HOST.as_str()).unwrap_or_default();
    // Otherwise a page could have its own name lead here. Over TLS, the certificate stops that.
    if site.is_plain && !is_loopback(host) {
        let error = Error::new(
            Reason::NOT_AUTHORIZED,
            "plain HTTP is served only under a loopback name",
        );
        return Err(error
            .with_remedy("Use localhost or 127.0.0.1, in a proxy's Host header too.")
            .into());
    }
    let is_for_api =
        head.uri.path().starts_with("/api/") || !matches!(head.method, Method::GET | Method::HEAD);
    if is_for_api && is_cross_site(&head.headers, host) {
        let error = Error::new(
            Reason::NOT_AUTHORIZED,
            "the request came from another site's page",
        );
        return Err(error.with_remedy("Use the console's own page.").into());
    }
    let Ok(Ok(body)) = timeout(PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await else {
        let cause = format!(
            "a request must hold at most {} KiB, and arrive within {PATIENCE:?}",
            MAX_BODY_BYTES >> 10
        );
        let error = Error::new(Reason::DATA_LENGTH_ERROR, cause)
            .with_remedy("Run a long script with `ferry mqsc`.");
        return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, error));
    };
    Ok(Request::from_parts(head, body.into()))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        authority.host().eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|it| it.to_canonical().is_loopback())
    })
}

/// The browser's own verdict holds behind a proxy too. A request with neither header is not from a page.
fn is_cross_site(headers: &HeaderMap, host: &str) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_none_or(|(_, from)| from != host),
        (None, None) => false,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(|value| value.to_str().unwrap_or_default())
}
