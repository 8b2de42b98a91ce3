//! A small ext4 file system on a loop device, which can lose its power.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::Command,
};

use ferrymq_integration_tests::{Root, run};
use tempfile::TempDir;

/// EXT4_IOC_SHUTDOWN, without flushing the journal. Rust could call it only in unsafe code.
const SHUT_DOWN: &str = r#"open my $f, "<", shift or die $!; my $how = pack "L", 2; ioctl $f, 0x8004587D, $how or die $!"#;

/// It must outlast the queue managers that are on it.
pub struct Disk(TempDir);

impl Disk {
    /// If none can be made here, it says so, or fails under CI.
    pub fn of_mebibytes(size: u64) -> Option<Self> {
        let disk = Self(TempDir::with_prefix("ferry-disk-").unwrap());
        File::create(disk.image())
            .unwrap()
            .set_len(size << 20)
            .unwrap();
        fs::create_dir(disk.path()).unwrap();
        let mut format = Command::new("/sbin/mkfs.ext4");
        format
            .args(["-q", "-b", "4096", "-m", "0"])
            .arg(disk.image());
        let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
        if succeeds(&mut format) && succeeds(&mut disk.mounting()) {
            return Some(disk);
        }
        let why = "a disk on a loop device needs root and e2fsprogs";
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{why}");
        // The test harness would hide what `eprintln!` prints.
        let mut uncaptured = io::stderr();
        writeln!(uncaptured, "skipped: {why}").unwrap();
        None
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("mounted")
    }

    pub fn root(&self) -> Root {
        Root::under(&self.path())
    }

    pub fn sync(&self) {
        rustix::fs::syncfs(File::open(self.path()).unwrap()).unwrap();
    }

    /// Nothing more reaches the disk, and every later call fails.
    pub fn cut_power(&self) {
        assert!(
            self.is_mounted(),
            "it would shut down the machine's own file system"
        );
        run(
            Command::new("perl")
                .args(["-e", SHUT_DOWN])
                .arg(self.path()),
            "",
        )
        .succeeds();
    }

    /// What was not synced is gone.
    pub fn restore_power(&self) {
        // A child that another test is starting holds this process's files for a moment.
        ferrymq_integration_tests::wait_until("the disk is free", || {
            run(Command::new("umount").arg(self.path()), "")
                .status
                .success()
        });
        run(&mut self.mounting(), "").succeeds();
    }

    pub fn free_mebibytes(&self) -> u64 {
        let space = rustix::fs::statvfs(self.path()).unwrap();
        (space.f_bavail * space.f_frsize) >> 20
    }

    fn is_mounted(&self) -> bool {
        self.path().metadata().unwrap().dev() != self.0.path().metadata().unwrap().dev()
    }

    fn image(&self) -> PathBuf {
        self.0.path().join("image")
    }

    fn mounting(&self) -> Command {
        let mut command = Command::new("mount");
        command
            .args(["-o", "loop"])
            .args([self.image(), self.path()]);
        command
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount")
            .arg("--lazy")
            .arg(self.path())
            .output();
    }
}
