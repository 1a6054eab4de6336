//! Makes RSA keys on two cores at once.
//!
//! The search for primes takes a random time, so the faster of two searches ends sooner than a single one would. The
//! slower one leaves a spare key, and charts that want one key mostly want two.

use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result};
use rcgen::{KeyPair, PKCS_RSA_SHA256, RsaKeySize};

const SEARCHES: usize = 2;

/// For certificates.
pub static BITS_2048: Pool = Pool::new(RsaKeySize::_2048);
/// For `genPrivateKey`.
pub static BITS_4096: Pool = Pool::new(RsaKeySize::_4096);

pub struct Pool {
    size: RsaKeySize,
    stock: Mutex<Stock>,
    arrival: Condvar,
}

struct Stock {
    ready: Vec<Result<KeyPair, rcgen::Error>>,
    searching: usize,
}

impl Pool {
    const fn new(size: RsaKeySize) -> Self {
        Self { size, stock: Mutex::new(Stock { ready: Vec::new(), searching: 0 }), arrival: Condvar::new() }
    }

    /// Takes a key from the pool. No key is handed out twice.
    pub fn take(&'static self) -> Result<KeyPair> {
        let mut stock = self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            if let Some(key) = stock.ready.pop() {
                return key.context("cannot make an RSA key");
            }
            while stock.searching < SEARCHES {
                thread::Builder::new().spawn(|| self.search()).context("cannot start a thread")?;
                stock.searching += 1;
            }
            stock = self.arrival.wait(stock).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn search(&self) {
        let key = KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, self.size);
        let mut stock = self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        stock.searching -= 1;
        stock.ready.push(key);
        self.arrival.notify_all();
    }
}
