//! The console's files, which are in the binary just as they were written.

use axum::{
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
};

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../web", $path))),)*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "/index.html",
    "/icon.svg",
    "/theme.css",
    "/layout.css",
    "/parts.css",
    "/main.js",
    "/api.js",
    "/dom.js",
    "/format.js",
    "/plot.js",
    "/map.js",
    "/state.js",
    "/views/sign-in.js",
    "/views/overview.js",
    "/views/findings.js",
    "/views/queues.js",
    "/views/queue.js",
    "/views/messages.js",
    "/views/channels.js",
    "/views/dead-letters.js",
    "/views/find.js",
    "/views/mqsc.js",
];

pub async fn serve(uri: Uri) -> Response {
    let path = if uri.path() == "/" {
        "/index.html"
    } else {
        uri.path()
    };
    let Some((_, content)) = FILES.iter().find(|(name, _)| *name == path) else {
        return (StatusCode::NOT_FOUND, "not found\n").into_response();
    };
    let kind = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], *content).into_response()
}
