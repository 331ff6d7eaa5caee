//! Why a store failed, in one line that holds no secret.
//!
//! A server's refusal may repeat the whole request, with its key and its session token. So only the
//! status and the error's code are taken from one. The library gives them only as text.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::{env, iter};

use object_store::client::HttpError;

const STATUS: &str = "status code: ";
/// As S3 and Google, and Azure, say that there is no such bucket.
const MISSING_BUCKET: [&str; 2] = ["NoSuchBucket", "ContainerNotFound"];
/// A shorter value of a variable is no secret, and may be part of any word.
const SHORTEST_SECRET: usize = 8;

/// Whether the bucket is there, and only the object is not.
pub(super) fn is_absence(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        && !code(&error.to_string()).is_some_and(|code| MISSING_BUCKET.contains(&code))
}

pub(super) fn of_request(error: &object_store::Error) -> io::Error {
    let chain = || iter::successors(Some(error as &dyn Error), |&error| error.source());
    let root = chain().last().unwrap_or(error);
    let text = error.to_string();
    if let Some((_, rest)) = text.split_once(STATUS) {
        let status = rest.split(':').next().unwrap_or_default();
        let kind = match status.get(..3) {
            Some("401" | "403") => ErrorKind::PermissionDenied,
            Some("404") => ErrorKind::NotFound,
            _ => ErrorKind::Other,
        };
        let code = code(rest).map(|code| format!(" ({code})"));
        let code = code.unwrap_or_default();
        return io::Error::new(kind, format!("it answered {status}{code}"));
    }
    let kind = match error {
        object_store::Error::PermissionDenied { .. } => ErrorKind::PermissionDenied,
        _ => (root.downcast_ref()).map_or(ErrorKind::Other, io::Error::kind),
    };
    let mut cause = harmless(&root.to_string());
    // Every provider's last resort is the metadata service of a cloud machine.
    let is_transport = chain().any(|error| error.is::<HttpError>());
    if is_transport && (text.contains("169.254.169.254") || text.contains("/computeMetadata/")) {
        cause = format!("no variable gives credentials, and the machine has none: {cause}");
    }
    io::Error::new(kind, cause)
}

pub(super) fn of_settings(error: &object_store::Error) -> String {
    harmless(&error.source().unwrap_or(error).to_string())
}

fn code(text: &str) -> Option<&str> {
    let (code, _) = text.split_once("<Code>")?.1.split_once("</Code>")?;
    code.chars().all(char::is_alphanumeric).then_some(code)
}

/// Without the values of the providers' variables, and cut where it begins to quote anything.
fn harmless(text: &str) -> String {
    let mut text = text.to_owned();
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let providers = ["AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT"];
        if value.len() >= SHORTEST_SECRET && providers.iter().any(|it| name.starts_with(it)) {
            text = text.replace(&*value, &format!("${name}"));
        }
    }
    let mut parts = text.split(|it: char| it.is_control() || "\"<?".contains(it));
    let start = parts.next().unwrap_or_default();
    start.trim_end_matches([' ', ':']).to_owned()
}
