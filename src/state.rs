//! Private files that outlive the process and expire. Where there is no directory for them, the process keeps them.

use crate::config::Config;
use crate::lock::lock;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use tempfile::SpooledTempFile;

/// A closed list, so that pruning cannot take somebody's file for ours.
const KINDS: &[&str] = &["undo", "undone", "token"];
const PARTIAL_PREFIX: &str = ".mcp-postgresql-partial-";
/// A partial file that has not grown for this long has lost its process.
const PARTIAL_LIFE: Duration = Duration::from_secs(3600);

const MAX_BYTES: u64 = 512_000_000;
const MAX_FILES: usize = 10_000;
/// `put` prunes this far below the bounds, and need not look again until it has filled that room.
const SPARE_BYTES: u64 = 16_000_000;
const SPARE_FILES: usize = 500;
/// Other processes fill the room too.
const PRUNE_INTERVAL: Duration = Duration::from_secs(600);

const MAX_HELD_OF_A_KIND: usize = 100;
const BUFFER_BYTES: usize = 32 * 1024;

type Writing<'a> = dyn FnMut(&mut dyn Write) -> io::Result<()> + 'a;

/// The files of one server and login, in a directory that others share.
pub struct StateDir {
    directory: Option<PathBuf>,
    is_lasting: bool,
    scope: String,
    /// None until the first `put`.
    room: Mutex<Option<Room>>,
    /// Oldest first.
    held: Mutex<Vec<Held>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lasts {
    Until(SystemTime),
    WhileProcessLives,
}

/// What may still be put before the directory is pruned again.
struct Room {
    bytes: u64,
    files: usize,
    until: Instant,
}

/// What this process alone keeps.
struct Held {
    kind: String,
    name: String,
    made: SystemTime,
    expiry: Option<SystemTime>,
    bytes: u64,
    content: Arc<Mutex<SpooledTempFile>>,
}

/// A file named `<scope>-<name>-<expiry>.<kind>`.
struct FileName<'a> {
    scope: &'a str,
    name: &'a str,
    expiry: SystemTime,
    kind: &'a str,
}

struct Found {
    name: String,
    made: SystemTime,
    path: PathBuf,
}

impl StateDir {
    /// Touches no disk.
    pub fn new(config: &Config) -> Self {
        Self {
            // A trailing slash would hide that the directory is a link.
            directory: config.undo_dir.as_ref().map(|path| path.components().collect()),
            is_lasting: config.undo_dir.is_some() && !config.undo_keep.is_zero(),
            scope: scope(config),
            room: Mutex::default(),
            held: Mutex::default(),
        }
    }

    pub fn is_lasting(&self) -> bool {
        self.is_lasting
    }

    /// The file appears whole, and hides any earlier one of that name. `write` is called again if the directory fails.
    pub fn put(&self, kind: &str, name: &str, keep: Duration, write: &mut Writing) -> io::Result<Lasts> {
        if !KINDS.contains(&kind) || !is_name(name) {
            return Err(ErrorKind::InvalidInput.into());
        }
        let expiry = SystemTime::now().checked_add(keep).filter(|_| !keep.is_zero());
        if let (Some(directory), Some(expiry)) = (self.lasting_directory(), expiry) {
            match self.put_file(directory, kind, name, expiry, write) {
                Ok(expiry) => {
                    self.release(kind, name);
                    return Ok(Lasts::Until(expiry));
                }
                Err(error) => log::warn!("Cannot keep the {kind} in {}: {error}", directory.display()),
            }
        }
        self.hold(kind, name, expiry, write)?;
        Ok(Lasts::WhileProcessLives)
    }

    /// Newest first.
    pub fn names(&self, kind: &str) -> Vec<String> {
        let mut all: Vec<_> = self.files(kind, None).into_iter().map(|file| (file.made, file.name)).collect();
        all.extend(
            self.held().iter().rev().filter(|held| held.kind == kind).map(|held| (held.made, held.name.clone())),
        );
        all.sort_by_key(|(made, _)| Reverse(*made));
        let mut seen = HashSet::new();
        all.into_iter().map(|(_, name)| name).filter(|name| seen.insert(name.clone())).collect()
    }

    /// `name` may be any text, since it is only compared with the names that exist.
    pub fn open(&self, kind: &str, name: &str) -> io::Result<Box<dyn BufRead + Send>> {
        let content = self.held().iter().find(|held| held.is(kind, name)).map(|held| held.content.clone());
        let source: Box<dyn Read + Send> = match content {
            Some(content) => Box::new(HeldReader { content, position: 0 }),
            None => Box::new(open_private(&self.files(kind, Some(name)).pop().ok_or(ErrorKind::NotFound)?.path)?),
        };
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, source)))
    }

    /// True for exactly one of several racing processes.
    pub fn remove(&self, kind: &str, name: &str) -> bool {
        // The newest goes last and decides, so that no racer finds only an older one.
        let mut is_removed = false;
        for file in self.files(kind, Some(name)) {
            is_removed = fs::remove_file(file.path).is_ok();
        }
        self.release(kind, name) || is_removed
    }

    /// Like `remove`, but a file stays under `new_kind` until it expires, for a person to read.
    pub fn set_aside(&self, kind: &str, name: &str, new_kind: &str) {
        for file in self.files(kind, Some(name)) {
            let _ = fs::rename(&file.path, file.path.with_extension(new_kind));
        }
        self.remove(kind, name);
    }

    /// Deletes what has expired, in any scope, and then the oldest beyond the bounds.
    pub fn prune(&self) {
        drop(self.held());
        self.prune_to(MAX_BYTES, MAX_FILES);
    }

    fn lasting_directory(&self) -> Option<&Path> {
        self.directory.as_deref().filter(|_| self.is_lasting)
    }

    fn put_file(
        &self,
        directory: &Path,
        kind: &str,
        name: &str,
        expiry: SystemTime,
        write: &mut Writing,
    ) -> io::Result<SystemTime> {
        if !is_private_directory(directory) {
            create_private_directory(directory)?;
        }
        let mut file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(directory)?;
        let bytes = fill(file.as_file_mut(), write)?;
        // The file system's own clock is too coarse to order two quick writes.
        let _ = file.as_file().set_modified(SystemTime::now());
        let seconds = expiry.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() + 1;
        file.persist(directory.join(format!("{}-{name}-{seconds}.{kind}", self.scope)))?;
        self.use_room(bytes);
        Ok(UNIX_EPOCH + Duration::from_secs(seconds))
    }

    fn use_room(&self, bytes: u64) {
        match &mut *lock(&self.room) {
            Some(room) if room.bytes >= bytes && room.files > 0 && Instant::now() < room.until => {
                room.bytes -= bytes;
                room.files -= 1;
            }
            room => {
                self.prune_to(MAX_BYTES - SPARE_BYTES, MAX_FILES - SPARE_FILES);
                *room = Some(Room { bytes: SPARE_BYTES, files: SPARE_FILES, until: Instant::now() + PRUNE_INTERVAL });
            }
        }
    }

    fn prune_to(&self, most_bytes: u64, most_files: usize) {
        let now = SystemTime::now();
        let mut live = Vec::new();
        for (text, entry) in entries(self.directory.as_deref()) {
            let expiry = FileName::parse(&text).map(|file| file.expiry);
            if expiry.is_none() && !text.starts_with(PARTIAL_PREFIX) {
                continue;
            }
            let Some((made, bytes)) = time_and_size(&entry) else { continue };
            if expiry.unwrap_or(made + PARTIAL_LIFE) <= now {
                let _ = fs::remove_file(entry.path());
            } else if expiry.is_some() {
                live.push((made, bytes, entry));
            }
        }
        live.sort_by_key(|(made, ..)| Reverse(*made));
        let mut total = 0;
        for (newer, (_, bytes, entry)) in live.into_iter().enumerate() {
            total += bytes;
            if total > most_bytes || newer >= most_files {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// This scope's unexpired files, oldest first.
    fn files(&self, kind: &str, name: Option<&str>) -> Vec<Found> {
        let now = SystemTime::now();
        let wanted = |(text, entry): (String, DirEntry)| {
            let file = FileName::parse(&text).filter(|file| file.scope == self.scope && file.kind == kind)?;
            if file.expiry <= now || name.is_some_and(|name| name != file.name) {
                return None;
            }
            Some(Found { name: file.name.to_owned(), made: time_and_size(&entry)?.0, path: entry.path() })
        };
        let mut files: Vec<Found> = entries(self.lasting_directory()).filter_map(wanted).collect();
        files.sort_by_key(|file| (file.made, file.path.clone()));
        files
    }

    /// What has not expired.
    fn held(&self) -> MutexGuard<'_, Vec<Held>> {
        let (mut all, now) = (lock(&self.held), SystemTime::now());
        all.retain(|held| held.expiry.is_none_or(|expiry| now < expiry));
        all
    }

    fn hold(&self, kind: &str, name: &str, expiry: Option<SystemTime>, write: &mut Writing) -> io::Result<()> {
        let mut content = SpooledTempFile::new(BUFFER_BYTES);
        let bytes = fill(&mut content, write)?;
        let content = Arc::new(Mutex::new(content));
        self.release(kind, name);
        let mut all = self.held();
        all.push(Held { kind: kind.into(), name: name.into(), made: SystemTime::now(), expiry, bytes, content });
        if all.iter().filter(|held| held.kind == kind).count() > MAX_HELD_OF_A_KIND
            && let Some(oldest) = all.iter().position(|held| held.kind == kind)
        {
            all.remove(oldest);
        }
        while all.iter().map(|held| held.bytes).sum::<u64>() > MAX_BYTES {
            all.remove(0);
        }
        Ok(())
    }

    fn release(&self, kind: &str, name: &str) -> bool {
        let mut all = self.held();
        all.iter().position(|held| held.is(kind, name)).map(|place| all.remove(place)).is_some()
    }
}

impl Held {
    fn is(&self, kind: &str, name: &str) -> bool {
        self.kind == kind && self.name == name
    }
}

/// An unnamed file cannot be opened again, so each of its readers has a position of its own.
struct HeldReader {
    content: Arc<Mutex<SpooledTempFile>>,
    position: u64,
}

impl Read for HeldReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut content = lock(&self.content);
        content.seek(SeekFrom::Start(self.position))?;
        let count = content.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<'a> FileName<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (stem, kind) = text.rsplit_once('.')?;
        let (scope, rest) = stem.split_once('-')?;
        let (name, seconds) = rest.split_once('-')?;
        let expiry = UNIX_EPOCH.checked_add(Duration::from_secs(seconds.parse().ok()?))?;
        let is_scope = scope.len() == 16 && scope.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_scope && is_name(name) && KINDS.contains(&kind)).then_some(Self { scope, name, expiry, kind })
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// FNV-1a, since a later release must find the files of this one.
fn scope(config: &Config) -> String {
    let mut text = config.server.user.clone();
    for endpoint in &config.server.endpoints {
        text += &format!("\0{}\0{}\0{}", endpoint.host, endpoint.address.as_deref().unwrap_or_default(), endpoint.port);
        // The same address behind another bastion is another server.
        text.extend(endpoint.ssh.iter().map(|destination| format!("\0{destination}")));
    }
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}

/// Returns the size, and fails if that alone is beyond the bounds.
fn fill(file: &mut (impl Write + Seek), write: &mut Writing) -> io::Result<u64> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, &mut *file as &mut dyn Write);
    write(&mut buffered)?;
    buffered.flush()?;
    drop(buffered);
    let bytes = file.stream_position()?;
    if bytes > MAX_BYTES - SPARE_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// Nothing, unless the directory is private.
fn entries(directory: Option<&Path>) -> impl Iterator<Item = (String, DirEntry)> {
    let listing = directory.filter(|path| is_private_directory(path)).and_then(|path| fs::read_dir(path).ok());
    listing.into_iter().flatten().flatten().filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)))
}

/// None, unless it is a private regular file. This follows no link.
fn time_and_size(entry: &DirEntry) -> Option<(SystemTime, u64)> {
    let metadata = entry.metadata().ok().filter(is_private_file)?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn is_private_file(metadata: &Metadata) -> bool {
    metadata.is_file() && is_ours_alone(metadata)
}

fn is_private_directory(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir() && is_ours_alone(&metadata))
}

#[cfg(unix)]
fn is_ours_alone(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Windows leaves this to the permissions that the directory inherits.
#[cfg(not(unix))]
fn is_ours_alone(_: &Metadata) -> bool {
    true
}

fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    match is_private_directory(path) {
        true => Ok(()),
        false => Err(io::Error::other("it is a link, or another user owns it or can write to it")),
    }
}

/// The file is checked again once it is open, since it may have been swapped for a link or a FIFO.
fn open_private(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    let file = {
        use rustix::fs::{Mode, OFlags, open};
        File::from(open(path, OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?)
    };
    #[cfg(not(unix))]
    let file = File::open(path)?;
    if is_private_file(&file.metadata()?) { Ok(file) } else { Err(ErrorKind::NotFound.into()) }
}
