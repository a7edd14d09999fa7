//! Has the C library give large blocks back to the system.
//!
//! Once glibc has freed a large block, it keeps later ones of that size for good, so one huge statement would cost
//! an idle server tens of megabytes. Its thresholds can be fixed only with `unsafe` code or through the environment
//! at start-up, so the process replaces itself once, keeping its id and its files.

/// Returns only if there is nothing to do, or if the system will not do it, which costs memory and nothing else.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn restart_with_fixed_thresholds() {
    use std::os::unix::process::CommandExt;
    const OWN_MAPPING_FROM: &str = "MALLOC_MMAP_THRESHOLD_";
    let mut arguments = std::env::args_os();
    // QEMU disguises itself in /proc/self, which `current_exe` reads, but not here. Kernels before 3.17 lack this link.
    let program = std::fs::read_link("/proc/thread-self/exe").or_else(|_| std::env::current_exe());
    let (Ok(program), Some(name)) = (program, arguments.next()) else { return };
    // Started through a loader or an emulator, the running program is not this one.
    if std::env::var_os(OWN_MAPPING_FROM).is_some() || program.file_name() != std::path::Path::new(&name).file_name() {
        return;
    }
    let _ = std::process::Command::new(program)
        .arg0(name)
        .args(arguments)
        .env(OWN_MAPPING_FROM, "1048576")
        .env("MALLOC_TRIM_THRESHOLD_", "2097152")
        // Calls run one at a time, so a heap for each thread would only take memory.
        .env("MALLOC_ARENA_MAX", "1")
        .exec();
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn restart_with_fixed_thresholds() {}
