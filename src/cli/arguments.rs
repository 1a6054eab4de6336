//! Reads the command line in Helm's flag syntax, where that differs from clap's.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{ArgMatches, Command};

/// Flags whose value is optional here, and may follow after a space in Helm.
const SPACED: [(&str, [&str; 3]); 3] = [
    ("--server-side", ["true", "false", "auto"]),
    ("--color", ["auto", "always", "never"]),
    ("--colour", ["auto", "always", "never"]),
];

/// A flag may be repeated, and the last counts. A switch may be given as `--switch=true` or `--switch=false`.
pub(super) fn parse(command: impl Fn() -> Command, given: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let parse = |words: &[OsString]| command().args_override_self(true).try_get_matches_from(words);
    let mut words = Vec::<OsString>::new();
    for word in given {
        match words.last_mut() {
            Some(last) if SPACED.iter().any(|(flag, values)| last == flag && values.iter().any(|it| word == *it)) => {
                last.extend(["=".as_ref(), word.as_os_str()]);
            }
            _ => words.push(word),
        }
    }
    let has_switch_with_value = |outcome: &Result<_, clap::Error>| {
        outcome
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::TooManyValues | ErrorKind::UnknownArgument))
    };
    let outcome = parse(&words);
    if !has_switch_with_value(&outcome) {
        return outcome;
    }
    // Only clap knows which flags are switches, so it is asked about each word that may be one.
    let mut plain = Vec::new();
    for word in words {
        plain.push(word.clone());
        if let Some((switch, is_on)) = as_switch(&word).filter(|_| has_switch_with_value(&parse(&plain))) {
            plain.pop();
            plain.push(switch.into());
            // An unknown flag is an error whatever its value.
            if !is_on && !has_switch_with_value(&parse(&plain)) {
                plain.retain(|earlier| earlier != switch);
            }
        }
    }
    parse(&plain)
}

/// A flag with a value that Go reads as a boolean.
fn as_switch(word: &OsString) -> Option<(&str, bool)> {
    let (flag, value) = word.to_str().filter(|word| word.starts_with('-'))?.split_once('=')?;
    match value {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some((flag, true)),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some((flag, false)),
        _ => None,
    }
}
