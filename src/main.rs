//! The `waybill` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    let code = waybill::cli::main();
    // Otherwise the allocator hands its memory back piece by piece, just before the system takes it all at once.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    code
}
