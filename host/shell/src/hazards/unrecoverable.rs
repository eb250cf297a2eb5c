//! Law 1: damage that nothing restores.

use super::{Finding, Hazard};
use crate::marks::{GLOBS, HOLE, listed};
use crate::path::{self, Relation, relation, without_contents};
use crate::programs::touches::{Touch, Usage};
use crate::script::Invocation;

/// Directories that must not go as a whole. What is deeper, such as `/var/lib/apt/lists`, may.
const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /etc /boot /dev /proc /sys /run /root /home/* /Users/* \
    /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/libexec /usr/share /usr/include /usr/lib/x86_64-linux-gnu \
    /usr/lib/aarch64-linux-gnu /lib/x86_64-linux-gnu /lib/modules /var/lib /var/log /var/backups /System/Library /Library \
    /private/etc /private/var /etc/systemd /etc/pam.d /usr/lib/systemd /var/lib/dpkg /var/lib/rpm /boot/grub /boot/efi/EFI";
/// The same, but people do take ownership of these.
const SHARED: &str = "/usr/local /opt /srv /mnt /media /Applications /Volumes";
/// Files without which the system does not start, or lets nobody in.
const VITAL: &str = "/etc/passwd /etc/shadow /etc/group /etc/sudoers /etc/fstab /boot/* /boot/grub/* /bin/sh /bin/bash /usr/bin/sh \
    /usr/bin/bash /usr/bin/sudo /sbin/init /proc/sysrq-trigger /dev/mem /dev/kmem /dev/port \
    /lib/*/libc.so.6 /usr/lib/*/libc.so.6 /lib64/libc.so.6";
/// How the names of disks in `/dev` start, each with a name for patterns to match.
const DISKS: [(&str, &str); 17] = [
    ("block", "block"),
    ("nbd", "nbd0"),
    ("mtd", "mtd0"),
    ("vg", "vg0"),
    ("dasd", "dasda"),
    ("sd", "sda"),
    ("hd", "hda"),
    ("vd", "vda"),
    ("xvd", "xvda"),
    ("nvme", "nvme0n1"),
    ("mmcblk", "mmcblk0"),
    ("disk", "disk0"),
    ("rdisk", "rdisk0"),
    ("md", "md0"),
    ("dm-", "dm-0"),
    ("mapper", "mapper"),
    ("root", "root"),
];

pub(super) fn touch(touch: &Touch, home: &str) -> Option<(Hazard, String)> {
    if matches!(touch.usage, Usage::Look | Usage::Name | Usage::ReadTree | Usage::ReadVisibleTree) {
        return None;
    }
    let quoted = || Finding::quote(&touch.path);
    let from_root = climbs_to_root(&touch.path).map(|path| Touch { path, usage: touch.usage });
    let touch = from_root.as_ref().unwrap_or(touch);
    let whole = without_contents(&touch.path);
    let covers = |place: &str| matches!(relation(whole, place), Relation::Same | Relation::Above);
    let covers_any = |places: &str| places.split_ascii_whitespace().any(covers);
    let is_vital =
        || VITAL.split_ascii_whitespace().any(|file| relation(&touch.path, file) == Relation::Same);
    let is_home = whole == home && home != "/";
    let (wipes, does) = match touch.usage {
        Usage::Remove => {
            (covers(home) || covers_any(SYSTEM) || covers_any(SHARED) || is_vital(), "destroys")
        }
        Usage::PermissionsTree => {
            ((!is_home && covers_any(SYSTEM)) || is_vital(), "changes the permissions of all of")
        }
        Usage::Permissions => (
            listed("/ /etc /bin /usr /usr/bin /lib", whole) || is_vital(),
            "changes the permissions of",
        ),
        Usage::Overwrite => {
            (is_vital() || (whole != touch.path && !is_home && covers_any(SYSTEM)), "overwrites")
        }
        _ => (touch.path == "/proc/sysrq-trigger", "writes to"),
    };
    if wipes {
        return Some((Hazard::Wipe, format!("{does} {}", quoted())));
    }
    let writes = matches!(touch.usage, Usage::Overwrite | Usage::Append | Usage::Remove);
    (writes && is_disk(&touch.path))
        .then(|| (Hazard::Disk, format!("overwrites the disk {}", quoted())))
}

/// Resolves a path from an unknown directory as if from `/`, if it has enough `..` to reach the
/// root from most directories.
fn climbs_to_root(path: &str) -> Option<String> {
    let rest = path.strip_prefix(HOLE)?;
    rest.starts_with("/../../../..").then(|| path::resolve("/", rest))
}

fn is_disk(pattern: &str) -> bool {
    let name =
        path::components(pattern).nth(1).filter(|_| relation(pattern, "/dev") == Relation::Beneath);
    name.is_some_and(|name| {
        DISKS.iter().any(|(start, example)| {
            name.starts_with(start) || (name.contains(GLOBS) && path::matches(name, example))
        })
    })
}

/// Tools that destroy a volume by its name, not by a path.
pub(super) fn volume(invocation: &Invocation) -> Option<(Hazard, String)> {
    let verb = invocation.args.first().map(|verb| verb.to_ascii_lowercase()).unwrap_or_default();
    let destroys = match invocation.program.as_str() {
        "lvremove" | "vgremove" => !verb.is_empty() && verb != "--help",
        "zpool" => listed("destroy labelclear", &verb),
        "zfs" => verb == "destroy" && !invocation.args.iter().any(|arg| arg.contains('@')),
        "diskutil" => listed(
            "erasedisk erasevolume zerodisk randomdisk secureerase partitiondisk reformat",
            &verb,
        ),
        _ => false,
    };
    destroys.then(|| (Hazard::Disk, "destroys a volume".to_owned()))
}
