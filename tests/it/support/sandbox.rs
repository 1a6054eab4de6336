//! A temporary folder in which programs run, cut off from the user's home, cluster and Helm settings.

use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::{Command, control_plane, fixtures};

/// Bound but not listening: it refuses connections, and no other program can take its port.
static CLOSED_PORT: LazyLock<TcpSocket> = LazyLock::new(|| {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
});

/// A working folder and a home, both removed on drop. Its kubeconfig names a closed loopback port.
pub struct Sandbox {
    work: TempDir,
    home: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// An empty sandbox.
    pub fn new() -> Self {
        let sandbox = Self { work: TempDir::new().unwrap(), home: TempDir::new().unwrap() };
        sandbox.write_kubeconfig("kubeconfig", &json!({"server": Self::unreachable_server()}), "unused");
        sandbox
    }

    /// The address of an API server that is down.
    pub fn unreachable_server() -> String {
        format!("https://{}", CLOSED_PORT.local_addr().unwrap())
    }

    /// The absolute form of a path in the working folder.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.work.path().join(path)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes a shell script that can run.
    pub fn write_script(&self, path: &str, lines: &str) -> &Self {
        self.write(path, format!("#!/bin/sh\nset -e\n{lines}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Writes objects as one file of plain manifests.
    pub fn write_objects(&self, path: &str, objects: &[&Value]) -> &Self {
        self.write(path, fixtures::manifests(objects))
    }

    /// Reads a text file.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// The waybill under test. `words` are split at white space; add any other argument with [`Command::arg`].
    pub fn waybill(&self, words: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_waybill")).args(words.split_whitespace())
    }

    /// Commits all files, to a new git repository if there is none.
    pub fn commit(&self) -> &Self {
        for words in
            ["init -q", "add -A", "-c user.name=test -c user.email=test@example.test commit -q --allow-empty -m test"]
        {
            self.command("git").args(words.split(' ')).succeeds();
        }
        self
    }

    /// The real Helm.
    pub fn helm(&self, words: &str) -> Command {
        self.command(installed("helm")).args(words.split_whitespace())
    }

    /// The real kubectl.
    pub fn kubectl(&self, words: &str) -> Command {
        self.command(installed("kubectl")).args(words.split_whitespace())
    }

    /// The real kustomize or helmfile.
    pub fn tool(&self, program: &str, words: &str) -> Command {
        self.command(installed(program)).args(words.split_whitespace())
    }

    /// Any program, with nothing of the user's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        Command::new(program.as_ref(), self.work.path())
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.home.path())
            .env("KUBECONFIG", self.kubeconfig())
    }

    /// The kubeconfig that programs get by default.
    pub fn kubeconfig(&self) -> PathBuf {
        self.home.path().join("kubeconfig")
    }

    /// Writes a kubeconfig into the home folder. Its one cluster, user and context are named `test`.
    pub(super) fn write_kubeconfig(&self, file: &str, cluster: &Value, token: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        });
        let path = self.home.path().join(file);
        self.write(&path, config.to_string());
        path
    }
}

/// The path of a program that `scripts/test` installs.
pub fn installed(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = control_plane().map(|folder| folder.join("bin")).into_iter().chain(env::split_paths(&path));
    let found = folders.map(|folder| folder.join(program)).find(|candidate| candidate.is_file());
    found.unwrap_or_else(|| panic!("this test needs {program}: run it with scripts/test, which installs it"))
}
