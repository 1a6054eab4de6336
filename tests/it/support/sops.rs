//! Files that the real sops encrypts, with an age key in the sandbox's home.

use super::Sandbox;

impl Sandbox {
    /// Where sops looks for age keys.
    pub fn age_key(&self) -> std::path::PathBuf {
        self.kubeconfig().with_file_name(".config/sops/age/keys.txt")
    }

    /// Makes a key, and a `.sops.yaml` with one rule for it, which has these further settings.
    pub fn use_sops(&self, settings: &str) -> &Self {
        if !self.age_key().exists() {
            self.write(self.age_key(), self.tool("age-keygen", "").succeeds().stdout);
        }
        let recipient = self.tool("age-keygen", "-y").arg(self.age_key()).succeeds().stdout;
        self.write(".sops.yaml", format!("creation_rules: [{{age: {}, {settings}}}]", recipient.trim()))
    }

    /// Writes a file, and encrypts it in place.
    pub fn write_encrypted(&self, path: &str, contents: &str) -> &Self {
        self.write(path, contents).tool("sops", &format!("--encrypt --in-place {path}")).succeeds();
        self
    }
}
