//! Checks a recovered hash, ciphertext or certificate against the arguments of its call.

use crate::package::render::Call;
use crate::release::generated::certificate;
use crate::syntax::gotemplate::{Args, Value, generated_part, sprig, text};

/// Whether the call could not have produced its recovered result from its current arguments.
pub fn contradicts_arguments(call: &Call) -> bool {
    let (result, argument) = (call.value.as_str().unwrap_or_default(), |index: usize| call.arguments[index].as_str());
    match call.function.as_str() {
        "bcrypt" | "htpasswd" => {
            let password = text::to_bytes(argument(call.arguments.len() - 1).unwrap_or_default());
            // Skip hashes with a bcrypt cost above 12. A live Secret can name any cost, and a high one takes days.
            let hash =
                Some(&result[generated_part(&call.function, result)]).filter(|hash| hash.get(4..6) <= Some("12"));
            hash.is_some_and(|hash| bcrypt::verify(password, hash).is_ok_and(|matches| !matches))
        }
        "encryptAES" => {
            let arguments = [call.arguments[0].clone(), call.value.clone()];
            let plain = sprig::find("decryptAES").and_then(|decrypt| decrypt.call(Args::new(&arguments)).ok());
            plain.as_ref().and_then(Value::as_str) != argument(1)
        }
        _ => {
            let pairs = sprig::made_pair(&call.value).zip(call.arguments.iter().find_map(sprig::made_pair));
            pairs.is_some_and(|([own, _], [issuer, _])| certificate::has_other_issuer(&own, &issuer))
        }
    }
}
