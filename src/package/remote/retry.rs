//! Repeats an exchange that failed because a server was busy or hung up.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::advice::Advice;
use crate::retry::{backoff, retry};
use anyhow::{Result, anyhow};
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A transient failure, which is worth retrying.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Passing {
    message: String,
    pause: Option<Duration>,
}

/// `exchange` must be safe to repeat, and should read the body too, since a connection can drop in the middle of it.
pub(super) async fn retried<T>(exchange: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let pause = |error: &anyhow::Error, failures| {
        let asked = error.downcast_ref::<Passing>().filter(|_| failures + 1 < ATTEMPTS)?.pause;
        Some(asked.unwrap_or_else(|| backoff(FIRST_PAUSE, LONGEST_PAUSE, failures))).filter(|it| *it <= LONGEST_PAUSE)
    };
    retry(exchange, pause).await.map_err(|error| match error.downcast_ref::<Passing>().map(|passing| passing.pause) {
        Some(Some(pause)) if pause > LONGEST_PAUSE => {
            anyhow!("{error:#}, and asks to try again in {} seconds", pause.as_secs())
        }
        Some(_) => error.context(format!("gave up after {ATTEMPTS} attempts")),
        None => error,
    })
}

/// Turns a 408, a 429 or a server's fault into a failure that is retried.
pub(super) fn unless_busy(response: Response) -> Result<Response> {
    let is_busy = match response.status() {
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::NOT_IMPLEMENTED | StatusCode::HTTP_VERSION_NOT_SUPPORTED => false,
        status => status.is_server_error(),
    };
    if !is_busy {
        return Ok(response);
    }
    Err(Passing { message: super::transport::answered(&response), pause: asked_pause(&response) }.into())
}

/// `Retry-After` is a number of seconds or a date.
fn asked_pause(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}

/// The failure of a connection, which is retried if it was dropped. The URL is left out, since it may be signed.
pub(super) fn broken(error: reqwest::Error, advice: Option<Advice>) -> anyhow::Error {
    let is_passing = was_dropped(&error);
    let message = anyhow::Error::from(error.without_url()).root_cause().to_string();
    if is_passing { Passing { message, pause: None }.into() } else { Advice::maybe(advice, message) }
}

/// Whether the connection was dropped. Other errors are not retried: a wrong address or certificate stays wrong, and a
/// timeout has already taken long enough.
fn was_dropped(error: &reqwest::Error) -> bool {
    let causes = || std::iter::successors(error.source(), |&cause| inner(cause));
    match causes().filter_map(|cause| cause.downcast_ref::<io::Error>()).last().map(io::Error::kind) {
        _ if error.is_timeout() => false,
        Some(kind) => matches!(
            kind,
            ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::BrokenPipe
                | ErrorKind::UnexpectedEof
        ),
        None => {
            let mut exchanges = causes().filter_map(|cause| cause.downcast_ref::<hyper::Error>());
            !error.is_connect() && exchanges.any(|cause| !cause.is_parse())
        }
    }
}

/// The `source` of an I/O error skips the error that it wraps.
fn inner<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}
