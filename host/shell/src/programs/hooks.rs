//! Programs with a job of their own that also run a command which an argument holds.

use super::inline::{Act, acts};
use super::options::{Options, is_among};
use crate::marks::listed;

const GIT_SETTINGS: &str =
    "core.pager core.editor core.sshcommand core.fsmonitor diff.external sequence.editor";

/// A program, its subcommand if it matters, and the flags whose value it runs.
const FLAGS: &[(&str, &str, &str)] = &[
    ("git", "rebase difftool", "-x --exec --extcmd"),
    ("git", "clone fetch pull push ls-remote archive", "--upload-pack --receive-pack --exec"),
    ("git", "filter-branch", "--tree-filter --index-filter --env-filter --msg-filter"),
    ("tar", "", "-I --to-command --use-compress-program --checkpoint-action"),
    ("rsync", "", "-e --rsh"),
    ("rg", "", "--pre"),
    ("sort", "", "--compress-program"),
    ("nix-shell", "", "--run --command"),
];

/// The shell commands among `args`.
pub(crate) fn commands(program: &str, args: &[String]) -> Vec<String> {
    let mut commands = Vec::new();
    for (_, subcommands, flags) in FLAGS.iter().filter(|(name, ..)| *name == program) {
        if subcommands.is_empty() || args.iter().any(|arg| listed(subcommands, arg)) {
            let options = Options::anywhere(args, flags);
            // Unlike `Options::values`, do not take `--checkpoint` for an abbreviation of a longer
            // flag.
            let given = options
                .flags
                .iter()
                .filter(|(name, _)| name != "--checkpoint" && is_among(name, flags));
            let values = given.filter_map(|(_, value)| *value);
            commands.extend(values.map(|value| value.trim_start_matches("exec=").to_owned()));
        }
    }
    match program {
        "awk" | "gawk" | "mawk" => {
            let runs = |act| if let Act::Runs(command) = act { Some(command) } else { None };
            commands.extend(args.iter().flat_map(|arg| acts(arg)).filter_map(runs));
        }
        "git" => commands.extend(of_git(args)),
        _ => {}
    }
    commands
}

fn of_git(args: &[String]) -> Vec<String> {
    let options = Options::leading(args, "-c -C --git-dir --work-tree");
    let settings = options.values("-c").filter_map(|setting| setting.split_once('='));
    let mut commands: Vec<_> = settings
        .filter_map(|(key, value)| {
            let key = key.to_ascii_lowercase();
            match value.strip_prefix('!') {
                Some(command) => Some(command.to_owned()),
                None if key.starts_with("alias.") => Some(format!("git {value} \"$@\"")),
                None => listed(GIT_SETTINGS, &key).then(|| value.to_owned()),
            }
        })
        .collect();
    if let [first, second, rest @ ..] = options.rest
        && matches!((first.as_str(), second.as_str()), ("submodule", "foreach") | ("bisect", "run"))
    {
        commands.push(Options::leading(rest, "").rest.join(" "));
    }
    commands
}
