//! Runs another program to its end.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use crate::parallel;

/// Gives a program its input, and collects what it prints.
pub fn pipe(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // A program may print before it has read everything, and need not read at all.
        parallel::spawn(scope, || drop(stdin.map(|mut stdin| stdin.write_all(input))))?;
        child.wait_with_output()
    })
}
