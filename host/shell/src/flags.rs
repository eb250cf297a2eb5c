//! Every spelling of a flag is the same flag.

use crate::marks::listed;

/// For some programs, or a program's subcommand, groups of flags that mean the same.
const SYNONYMS: &[(&str, &str, &str)] = &[
    ("rm cp", "", "-r -R --recursive, -f --force, -v --verbose, -i --interactive"),
    ("rm", "", "-d --dir"),
    ("cp rsync", "", "-a --archive"),
    ("mv ln", "", "-f --force, -v --verbose, -i --interactive"),
    ("ln", "", "-s --symbolic"),
    ("chmod chown chgrp setfacl ls", "", "-R --recursive"),
    ("ls", "", "-a --all"),
    ("mkdir", "", "-p --parents"),
    ("grep egrep fgrep", "", "-r -R --recursive --dereference-recursive, -i --ignore-case"),
    ("rsync", "", "-r --recursive, -n --dry-run"),
    ("sed", "", "-i --in-place"),
    ("tee", "", "-a --append"),
    ("tar", "", "-c --create, -x --extract --get, -f --file, -P --absolute-names"),
    (
        "curl",
        "",
        "-k --insecure, -X --request, -d --data, -F --form, -T --upload-file, -o --output, -L --location, -u --user, -H --header",
    ),
    ("wget", "", "-O --output-document, -r --recursive"),
    ("sudo", "", "-u --user, -i --login, -s --shell"),
    ("git", "", "-f --force"),
    ("git", "push", "-d --delete, -u --set-upstream, -n --dry-run"),
    ("git", "commit", "-n --no-verify, -a --all, -m --message"),
    ("git", "clean", "-n --dry-run"),
    ("git", "branch", "-d --delete"),
    ("git", "tag", "-d --delete"),
    ("docker podman", "rm", "-f --force"),
    ("docker podman", "rmi", "-f --force"),
    ("docker podman", "prune", "-f --force, -a --all"),
    ("docker podman", "run", "-v --volume"),
    ("docker podman", "down", "-v --volumes"),
    ("kubectl", "", "-A --all-namespaces, -n --namespace"),
    ("npm pnpm", "", "-g --global, -f --force"),
    ("pip pip3", "", "-U --upgrade, -r --requirement"),
    ("apt apt-get dnf yum", "", "-y --yes --assume-yes --assumeyes"),
];

/// Programs that write long flags with one dash, and so have no clusters.
const SINGLE_DASH: &str =
    "find go java javac terraform tofu gcc g++ cc clang ffmpeg openssl xcodebuild";

pub(crate) fn has(program: &str, args: &[String], wanted: &str) -> bool {
    let flags = args.iter().map(String::as_str).take_while(|&arg| arg != "--" || program == "find");
    let given = Given { program, args, flags: flags.filter(|arg| arg.starts_with('-')).collect() };
    if given.flags.contains(&wanted) {
        return true;
    }
    if listed(SINGLE_DASH, program) {
        let wanted = wanted.trim_start_matches('-');
        let mut flags = given.flags.iter().map(|flag| flag.trim_start_matches('-'));
        return flags.any(|flag| flag == wanted || flag.split('=').next() == Some(wanted));
    }
    match wanted.split_once('=') {
        Some((name, value)) => given.has_value(name, value),
        None if wanted.starts_with("--") => given.has_meaning(wanted),
        None => wanted[1..].chars().all(|letter| given.has_meaning(&format!("-{letter}"))),
    }
}

struct Given<'a> {
    program: &'a str,
    args: &'a [String],
    flags: Vec<&'a str>,
}

impl Given<'_> {
    fn has_operand(&self, operand: &str) -> bool {
        self.args.iter().any(|arg| arg == operand)
    }

    fn synonyms<'w>(&self, wanted: &'w str) -> impl Iterator<Item = &'w str> {
        SYNONYMS
            .iter()
            .filter(|(programs, subcommand, _)| {
                listed(programs, self.program)
                    && (subcommand.is_empty() || self.has_operand(subcommand))
            })
            .flat_map(|(.., groups)| groups.split(','))
            .filter(move |group| listed(group, wanted))
            .flat_map(|group| group.split_ascii_whitespace())
            .chain([wanted])
    }

    fn has_meaning(&self, wanted: &str) -> bool {
        self.synonyms(wanted).any(|spelling| {
            self.flags.iter().any(|flag| spells(flag, spelling)) || self.implies(spelling)
        })
    }

    /// Whether the command has the effect of `wanted` without that flag, as `git push +main`
    /// forces.
    fn implies(&self, wanted: &str) -> bool {
        let deletes_by_force =
            || self.has_operand("branch") && self.flags.iter().any(|flag| spells(flag, "-D"));
        let pushes = |prefix| {
            self.has_operand("push") && self.args.iter().any(|arg| arg.starts_with(prefix))
        };
        match (self.program, wanted) {
            ("git", "--force") => pushes('+') || deletes_by_force(),
            ("git", "--delete") => pushes(':') || deletes_by_force(),
            ("git", "-D") => {
                self.has_operand("branch")
                    && self.has_meaning("--delete")
                    && self.has_meaning("--force")
            }
            ("tar", _) => self.args.first().is_some_and(|first| {
                !first.starts_with('-') && spells(&format!("-{first}"), wanted)
            }),
            _ => false,
        }
    }

    /// `--name=value`, `--name value`, or the same with a synonym.
    fn has_value(&self, name: &str, value: &str) -> bool {
        self.synonyms(name).any(|name| {
            let joined = |flag: &&str| {
                flag.strip_prefix(name) == Some(value)
                    || (spells(flag, name)
                        && flag.split_once('=').is_some_and(|(_, given)| given == value))
            };
            self.flags.iter().any(joined)
                || self.args.windows(2).any(|pair| spells(&pair[0], name) && pair[1] == value)
        })
    }
}

/// Whether the argument `given` is, abbreviates or holds the one flag `wanted`.
fn spells(given: &str, wanted: &str) -> bool {
    match (given.starts_with("--"), wanted.starts_with("--")) {
        (true, true) => abbreviates(given.split('=').next().unwrap_or(given), wanted),
        (false, false) => given.strip_prefix('-').is_some_and(|cluster| {
            cluster.chars().take_while(char::is_ascii_alphanumeric).any(|letter| {
                wanted.strip_prefix('-').is_some_and(|wanted| wanted.chars().eq([letter]))
            })
        }),
        _ => false,
    }
}

/// `--force` is a flag of its own, and no abbreviation of `--force-with-lease`.
pub(crate) fn abbreviates(given: &str, long: &str) -> bool {
    given.len() > 2 && long.strip_prefix(given).is_some_and(|rest| !rest.starts_with('-'))
}
