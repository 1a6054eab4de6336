//! Turns Ctrl-C and SIGTERM into interruptions of a run.

use tokio::sync::Notify;

/// Notifies `interrupt` of each signal while `work` runs. The handlers are in place before the work begins.
pub(super) async fn forward<T>(interrupt: &Notify, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            () = signal() => interrupt.notify_waiters(),
            outcome = &mut work => return outcome,
        }
    }
}

async fn signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} };
    }
    let _ = tokio::signal::ctrl_c().await;
}
