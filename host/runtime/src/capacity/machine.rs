//! How much memory this process can have before the kernel kills it.

use std::fs;
use std::path::Path;

/// For a system that has no `/proc`, such as macOS.
const ASSUMED_BYTES: u64 = 8 << 30;

/// The machine's memory, or the lowest limit of this process's cgroups.
pub(super) fn memory_bytes() -> u64 {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let cgroups = read("/proc/self/cgroup");
    let limits = cgroups.lines().filter_map(cgroup_limit);
    limits.chain(physical_bytes(&read("/proc/meminfo"))).min().unwrap_or(ASSUMED_BYTES)
}

fn physical_bytes(meminfo: &str) -> Option<u64> {
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    Some(total.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// `line` is `ID:CONTROLLERS:PATH`. A limit on any parent of the cgroup holds too.
fn cgroup_limit(line: &str) -> Option<u64> {
    let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
    let (mount, file) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max"),
        "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let limit = |group: &Path| {
        fs::read_to_string(Path::new(mount).join(group).join(file)).ok()?.trim().parse().ok()
    };
    Path::new(path.trim_start_matches('/')).ancestors().filter_map(limit).min()
}
