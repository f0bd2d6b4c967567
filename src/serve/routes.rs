//! Which request gets which answer. Nothing here reaches the fabric.

use bytes::{Buf, Bytes};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};

use super::state::{Content, Page, Shared, Snapshot};

type Body = Full<Content>;

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

pub async fn respond(request: Request<Incoming>, shared: &Shared) -> Response<Body> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        let mut response = message(StatusCode::METHOD_NOT_ALLOWED, "this server is read-only");
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let (page, content_type) = match request.uri().path() {
        "/metrics" => (Page::Metrics, "text/plain; version=0.0.4; charset=utf-8"),
        "/" => (Page::Html, "text/html; charset=utf-8"),
        "/scan.json" => (Page::Json, "application/json"),
        "/round" => {
            let state = Bytes::from(shared.borrow().round_state().to_string());
            return response("application/json", Full::new(state.chain(Bytes::new())));
        }
        "/healthz" => {
            return match shared.borrow().health() {
                Ok(()) => message(StatusCode::OK, "ok"),
                Err(reason) => message(StatusCode::SERVICE_UNAVAILABLE, &reason),
            };
        }
        _ => return message(StatusCode::NOT_FOUND, "try /, /metrics, /scan.json or /healthz"),
    };
    let snapshot = Snapshot::first_or_later(shared).await;
    if !snapshot.has(page) {
        return message(StatusCode::SERVICE_UNAVAILABLE, Snapshot::STARTING);
    }
    // Rendering happens off the thread that answers clients.
    let gzip = takes_gzip(request.headers());
    let rendered = tokio::task::spawn_blocking(move || snapshot.content(page, gzip)).await;
    match rendered.unwrap_or_else(|error| Err(error.into())) {
        Ok(content) => {
            let mut response = response(content_type, Full::new(content));
            let coding = (header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            response.headers_mut().extend(gzip.then_some(coding));
            response
        }
        Err(error) => message(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

fn response(content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::VARY, "Accept-Encoding"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

fn message(status: StatusCode, text: &str) -> Response<Body> {
    let content = Bytes::from(format!("{text}\n")).chain(Bytes::new());
    let mut response = response(PLAIN_TEXT, Full::new(content));
    *response.status_mut() = status;
    response
}

/// RFC 9110, section 12.5.3: a weight of zero refuses a coding.
fn takes_gzip(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT_ENCODING).iter().filter_map(|it| it.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, "q=1"));
        let weight = weight.split_once('=').and_then(|(_, it)| it.trim().parse::<f32>().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight.is_some_and(|weight| weight > 0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_is_sent_only_to_those_who_take_it() {
        for (value, taken) in [
            ("gzip", true),
            ("br, GZip ; q=0.5", true),
            ("gzip;q=0", false),
            ("deflate, gzip;q=0.000", false),
            ("identity", false),
            ("", false),
        ] {
            let header = (header::ACCEPT_ENCODING, HeaderValue::from_static(value));
            assert_eq!(takes_gzip(&HeaderMap::from_iter([header])), taken, "{value}");
        }
    }
}
