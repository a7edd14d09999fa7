//! The files that outlive a process.

use mcp_postgresql::config::{Config, ConfirmBy, Setup};
use mcp_postgresql::state::{Lasts, StateDir};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

const HOUR: Duration = Duration::from_secs(3600);

fn config(flags: &[&str]) -> Result<Config, String> {
    let flags: Vec<String> = flags.iter().map(|flag| flag.to_string()).collect();
    Ok(Setup::load(&flags)?.servers.remove(0))
}

fn state_with(directory: &Path, user: &str, keep: &str) -> StateDir {
    let directory = directory.to_str().unwrap();
    let flags =
        ["--pg.host=h", "--pg.port=1", "--pg.username", user, "--pg.undo-dir", directory, "--pg.undo-keep", keep];
    StateDir::new(&config(&flags).unwrap())
}

fn state(directory: &Path) -> StateDir {
    state_with(directory, "u", "24h")
}

/// A directory that does not exist yet.
fn scratch() -> (TempDir, PathBuf) {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("state/ours");
    (parent, directory)
}

fn put(state: &StateDir, name: &str, text: &str) -> Lasts {
    state.put("undo", name, HOUR, &mut |out| out.write_all(text.as_bytes())).unwrap()
}

fn read(state: &StateDir, name: &str) -> Result<String, ErrorKind> {
    Ok(std::io::read_to_string(state.open("undo", name).map_err(|error| error.kind())?).unwrap())
}

fn listing(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// A sparse file, written that long ago.
fn plant(path: &Path, bytes: u64, age: Duration) {
    let file = File::create(path).unwrap();
    file.set_len(bytes).unwrap();
    file.set_modified(SystemTime::now() - age).unwrap();
    set_mode(path, 0o600);
}

#[test]
fn the_settings_are_read_as_people_type_them() {
    for (text, seconds) in [("90", 90), ("30m", 1800), ("30min", 1800), ("24h", 86400), ("7d", 604800), ("0", 0)] {
        assert_eq!(config(&["--pg.undo-keep", text]).unwrap().undo_keep.as_secs(), seconds);
    }
    for text in ["soon", "m", "1e30d"] {
        assert!(config(&["--pg.undo-keep", text]).err().unwrap().contains("PG_UNDO_KEEP"));
    }
    assert_eq!(config(&["--pg.confirm-by=Person"]).unwrap().confirm_by, ConfirmBy::Person);
    assert!(config(&["--pg.confirm-by=me"]).err().unwrap().contains("auto, token, person"));
}

#[test]
fn a_file_is_private_and_is_found_by_the_next_process_of_that_login() {
    let (_parent, directory) = scratch();
    let first = state(&directory);
    first.prune();
    assert!(first.names("undo").is_empty() && !directory.exists());
    for name in ["b", "c", "a"] {
        assert!(matches!(put(&first, name, name), Lasts::Until(expiry) if expiry > SystemTime::now() + HOUR / 2));
    }
    let file = &listing(&directory)[0];
    // A changed scope would lose every undo in an upgrade.
    assert!(file.starts_with("e5a7a1c00c2ff5bb-a-") && file.ends_with(".undo"), "{file}");
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&directory), mode(&directory.join(file))), (0o700, 0o600));

    let next = state(&directory);
    assert_eq!(next.names("undo"), ["a", "c", "b"]);
    assert_eq!(read(&next, "c").unwrap(), "c");
    assert!(next.names("token").is_empty());
    for name in ["", "A", "../ours/a", "a\0"] {
        assert_eq!(read(&next, name), Err(ErrorKind::NotFound));
    }
    let other = state_with(&directory, "other", "24h");
    assert!(other.names("undo").is_empty() && !other.remove("undo", "a"));
}

#[test]
fn one_racer_removes_a_name_that_was_put_twice() {
    let (_parent, directory) = scratch();
    let racers: Vec<StateDir> = (0..4).map(|_| state(&directory)).collect();
    for _ in 0..50 {
        racers[0].put("undo", "a", HOUR * 2, &mut |out| out.write_all(b"old")).unwrap();
        put(&racers[0], "a", "new");
        assert_eq!((racers[1].names("undo").len(), read(&racers[1], "a").unwrap().as_str()), (1, "new"));
        let winners = std::thread::scope(|scope| {
            let threads: Vec<_> = racers.iter().map(|racer| scope.spawn(|| racer.remove("undo", "a"))).collect();
            threads.into_iter().filter_map(|thread| thread.join().unwrap().then_some(())).count()
        });
        assert_eq!((winners, listing(&directory).len()), (1, 0));
    }
}

#[test]
fn a_failed_write_leaves_nothing() {
    let (_parent, directory) = scratch();
    let state = state(&directory);
    assert!(state.put("undo", "a", HOUR, &mut |out| out.write_all(b"half").and(Err(ErrorKind::Other.into()))).is_err());
    assert!(state.put("undo", "../a", HOUR, &mut |_| Ok(())).is_err());
    assert!(state.names("undo").is_empty() && listing(&directory).is_empty());
}

#[test]
fn without_a_directory_the_process_keeps_the_last_hundred() {
    let (_parent, directory) = scratch();
    let state = state_with(&directory, "u", "0");
    state.put("token", "t", Duration::ZERO, &mut |_| Ok(())).unwrap();
    state.put("token", "brief", Duration::from_nanos(1), &mut |_| Ok(())).unwrap();
    for number in 0..100 {
        assert_eq!(put(&state, &number.to_string(), "small"), Lasts::WhileProcessLives);
    }
    let large = "0123456789".repeat(50_000);
    put(&state, "large", &large);
    let names = state.names("undo");
    assert_eq!((names.len(), names[0].as_str(), names[99].as_str()), (100, "large", "1"));
    assert_eq!(state.names("token"), ["t"]);

    let (mut early, mut text) = (state.open("undo", "large").unwrap(), String::new());
    early.by_ref().take(7).read_to_string(&mut text).unwrap();
    assert!(read(&state, "large").unwrap() == large);
    assert!(state.remove("undo", "large") && !state.remove("undo", "large"));
    early.read_to_string(&mut text).unwrap();
    assert!(text == large && !state.is_lasting() && !directory.exists());
}

#[test]
fn what_others_could_have_planted_is_not_used() {
    let (parent, directory) = scratch();
    let ours = state(&directory);
    put(&ours, "a", "true");
    let file = listing(&directory).remove(0);
    let named = |name: &str| directory.join(file.replace("-a-", &format!("-{name}-")));
    symlink(&file, named("link")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(named("fifo")).status().unwrap().success());
    plant(&named("open"), 1, HOUR);
    set_mode(&named("open"), 0o666);
    plant(&named("theirs"), 1, HOUR);
    // Only root can give a file away.
    if std::os::unix::fs::chown(named("theirs"), Some(65533), None).is_err() {
        fs::remove_file(named("theirs")).unwrap();
    }
    assert_eq!(ours.names("undo"), ["a"]);
    for name in ["link", "fifo", "open", "theirs"] {
        assert_eq!(read(&ours, name), Err(ErrorKind::NotFound));
    }

    symlink(&directory, parent.path().join("link")).unwrap();
    let assert_unused = |state: StateDir| {
        assert_eq!(put(&state, "b", "held"), Lasts::WhileProcessLives);
        assert_eq!(state.names("undo"), ["b"]);
    };
    assert_unused(state(&parent.path().join("link/")));
    assert_unused(state(&named("fifo")));
    set_mode(&directory, 0o777);
    assert_unused(state(&directory));
}

#[test]
fn pruning_takes_the_expired_and_the_oldest_but_only_ours() {
    let (_parent, directory) = scratch();
    let state = state(&directory);
    put(&state, "a", "");
    let expired = format!("{}-expired-1000.undo", &listing(&directory)[0][..16]);
    let gone = [&expired, "0123456789abcdef-x-1000.token", ".mcp-postgresql-partial-old"];
    let foreign = ["notes.undo", "0123456789abcdef-x-1000.jpg", "my-notes-1000.undo"];
    for name in gone.iter().chain(&foreign) {
        plant(&directory.join(name), 600_000_000, HOUR * 2);
    }
    let (older, newer) = ("0123456789abcdef-older-99999999999.undo", "0123456789abcdef-newer-99999999999.undo");
    plant(&directory.join(older), 300_000_000, HOUR * 2);
    plant(&directory.join(newer), 300_000_000, HOUR);
    plant(&directory.join(".mcp-postgresql-partial-new"), 1, Duration::ZERO);
    assert_eq!(read(&state, "expired"), Err(ErrorKind::NotFound));
    state.prune();
    assert!(gone.iter().chain([&older]).all(|name| !directory.join(name).exists()));
    assert_eq!(listing(&directory).len(), foreign.len() + 3);
}

#[test]
fn putting_keeps_the_directory_within_its_bounds() {
    let (_parent, directory) = scratch();
    put(&state(&directory), "first", "");
    for number in 0..10_000 {
        plant(&directory.join(format!("0123456789abcdef-{number}-99999999999.undo")), 0, HOUR);
    }
    let state = state(&directory);
    for number in 1..=600 {
        put(&state, &number.to_string(), "");
        assert!(number % 50 != 1 || listing(&directory).len() <= 10_000);
    }
    assert_eq!(state.names("undo").len(), 601);
}
