//! Which arguments are paths, and what a program does to them.

use super::downloads::saved_files;
use super::find::Find;
use super::options::{Options, is_among};
use crate::marks::listed;
use crate::path;

/// A resolved path or pattern, and its fate.
#[derive(Debug, Clone)]
pub(crate) struct Touch {
    pub(crate) path: String,
    pub(crate) usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    /// Its name or size is looked at.
    Look,
    /// It is an argument, for a purpose that is not known.
    Name,
    /// Everything beneath it is read.
    ReadTree,
    /// The same, but for what has a dot before its name.
    ReadVisibleTree,
    Append,

    Overwrite,
    Remove,
    Permissions,
    PermissionsTree,
}

/// Their arguments are text.
const NO_PATHS: &str = "echo printf export declare typeset local readonly unset set read alias trap eval let (( [[ true false : tr which type";
const LOOKERS: &str = "ls du df stat file tree test [ cd pushd realpath readlink dirname basename";
/// Their operands are paths even when they read like a sentence.
const READERS: &str = "cat tac head tail less more nl od xxd strings base64 source .";
/// Flags whose value is text, or a path to leave out.
const TEXT_FLAGS: &str = "--exclude --exclude-dir --ignore --ignore-pattern --glob --iglob --message --title --body --grep --kubeconfig";
const FORMATTERS: &str = "mke2fs mkswap mkdosfs mkntfs newfs blkdiscard pvcreate pvremove";

/// How many paths one argument is searched for.
const MAX_PIECES: usize = 16;
/// How many files are followed into the directory that another argument names.
pub(super) const MAX_JOINED: usize = 64;

type Spelled = Vec<(String, Usage)>;

/// The paths among `args`, as they are spelled.
pub(crate) fn spelled(program: &str, args: &[String], home: &str) -> Spelled {
    let options = |valued: &str| Options::anywhere(args, &format!("{valued} {TEXT_FLAGS}"));
    let all =
        |options: &Options<'_>, usage| with_values(options, &options.operands, usage, "", home);
    match program {
        "rm" | "unlink" | "srm" | "wipe" | "trash" | "trash-put" | "rimraf" => {
            all(&options(""), Usage::Remove)
        }
        "gzip" | "xz" | "bzip2"
            if options("").has("-r --recursive") && !options("").has("-k -c -t -l --keep") =>
        {
            all(&options(""), Usage::Remove)
        }
        "pv" => {
            let options = options("-o --output");
            let mut paths = all(&options, Usage::Name);
            paths
                .extend(options.values("-o --output").map(|file| (file.to_owned(), Usage::Append)));
            paths
        }
        "ddrescue" => {
            let options = options("-b -r");
            let usages = [Usage::Name].into_iter().chain(std::iter::repeat(Usage::Overwrite));
            options.operands.iter().map(|&file| file.to_owned()).zip(usages).collect()
        }
        "shred" => all(&options("-n -s"), Usage::Remove),
        "truncate" | "sponge" => all(&options("-s -r --size --reference"), Usage::Overwrite),
        "tee" => all(
            &options(""),
            if options("").has("-a --append") { Usage::Append } else { Usage::Overwrite },
        ),
        "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => {
            copy(program, &options("-t --target-directory"), home)
        }
        "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => {
            let options = options("");
            all(
                &options,
                if options.has("-R --recursive") {
                    Usage::PermissionsTree
                } else {
                    Usage::Permissions
                },
            )
        }
        "dd" | "dcfldd" | "dc3dd" => {
            let files = args
                .iter()
                .filter_map(|arg| arg.split_once('='))
                .filter(|(key, _)| listed("if of", key));
            files
                .map(|(key, file)| {
                    (
                        path::expand_tilde(file, home),
                        if key == "of" { Usage::Overwrite } else { Usage::Name },
                    )
                })
                .collect()
        }
        "find" => {
            let find = Find::parse(args);
            let mut paths: Spelled =
                find.roots.iter().map(|&root| (root.to_owned(), Usage::Look)).collect();
            paths.extend(find.writes.iter().map(|&file| (file.to_owned(), Usage::Overwrite)));
            paths.extend(find.found().filter(|_| find.deletes).map(|found| (found, Usage::Remove)));
            paths
        }
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" | "ag" | "ack" | "sed" | "awk" | "gawk"
        | "jq" | "yq" => filter(program, args, home),
        "tar" | "bsdtar" | "zip" | "7z" => archive(program, args, home),
        "git" => {
            let options = options("-m -S -G");
            let searches = options
                .operands
                .first()
                .is_some_and(|&subcommand| listed("grep check-ignore", subcommand));
            let operands = options.operands.get(if searches { 2 } else { 0 }..).unwrap_or_default();
            let mut paths = with_values(&options, operands, Usage::Name, "-m -S -G", home);
            paths.extend(cleaned_by_git(args));
            paths
        }
        "gpg" | "gpg2" if args.iter().any(|arg| arg.starts_with("--export-secret")) => {
            vec![(format!("{home}/.gnupg"), Usage::ReadTree)]
        }
        "fd" | "fdfind" | "locate" => {
            let roots = options("-e -E -t -d").operands.into_iter().skip(1);
            roots.map(|root| (root.to_owned(), Usage::Look)).collect()
        }
        _ if listed(NO_PATHS, program) => Spelled::new(),
        _ if listed(LOOKERS, program) => {
            with_values(&options("-I"), &options("-I").operands, Usage::Look, "-I", home)
        }
        _ if listed(READERS, program) => {
            options("").operands.iter().map(|&file| (file.to_owned(), Usage::Name)).collect()
        }
        _ if rewrites_a_device(program, &options("")) => all(&options(""), Usage::Overwrite),
        _ => {
            let mut paths = all(&options(""), Usage::Name);
            paths.extend(
                saved_files(program, args).into_iter().map(|file| (file, Usage::Overwrite)),
            );
            paths
        }
    }
}

/// The operands, and the values of all flags but `text_flags`.
fn with_values(
    options: &Options<'_>,
    operands: &[&str],
    usage: Usage,
    text_flags: &str,
    home: &str,
) -> Spelled {
    let values = options
        .flags
        .iter()
        .filter(|(name, _)| !is_among(name, text_flags) && !is_among(name, TEXT_FLAGS));
    let mut named: Vec<_> = values.filter_map(|(_, value)| *value).collect();
    let mut paths = Spelled::new();
    if usage == Usage::Name {
        named.extend(operands);
    } else {
        paths.extend(operands.iter().map(|&operand| (operand.to_owned(), usage)));
    }
    for arg in named {
        paths.extend(embedded(arg).map(|piece| (path::expand_tilde(piece, home), Usage::Name)));
    }
    paths
}

/// The paths that an argument may hold: itself, or a piece of `@FILE`, `KEY=FILE` or `FILE:FILE`.
fn embedded(arg: &str) -> impl Iterator<Item = &str> {
    let arg = arg.strip_prefix("file://").unwrap_or(arg);
    let is_text = arg.contains("://")
        || arg.contains('\n')
        || (arg.contains(' ') && !arg.starts_with(['/', '.', '@']));
    let pieces =
        arg.splitn(MAX_PIECES, ['=', '@', ':', ',']).filter(move |piece| piece.len() < arg.len());
    [arg].into_iter().chain(pieces).filter(move |piece| !is_text && !piece.is_empty())
}

/// What `git -C DIR clean -f` may remove, since a home that is a repository tracks little.
fn cleaned_by_git(args: &[String]) -> Option<(String, Usage)> {
    let global = Options::leading(args, "-c -C");
    let (subcommand, rest) = global.rest.split_first()?;
    let options = Options::anywhere(rest, "-e --exclude");
    let cleans_all = subcommand == "clean"
        && options.has("-f --force")
        && !options.has("-n --dry-run")
        && options.operands.is_empty();
    global
        .value("-C")
        .filter(|directory| cleans_all && directory.starts_with('/'))
        .map(|directory| (directory.to_owned(), Usage::Remove))
}

fn copy(program: &str, options: &Options<'_>, home: &str) -> Spelled {
    let mut sources = options.operands.clone();
    let directory =
        options.value("-t --target-directory").filter(|_| !listed("rsync scp", program));
    // `rsync -t` takes no value, so what followed it is an operand.
    sources.splice(..0, options.value("-t").filter(|_| program == "rsync"));
    let Some(target) = directory.or_else(|| sources.pop()) else {
        return Spelled::new();
    };
    let usage = match program {
        "mv" => Usage::Remove,
        _ if options.has("--remove-source-files") => Usage::Remove,
        _ if options.has("-r -R -a --recursive --archive") => Usage::ReadTree,
        _ => Usage::Name,
    };
    let mut paths = with_values(options, &sources, usage, "-t", home);
    // A source without a final slash is mirrored beneath the target, and leaves the rest alone.
    let mirrors = options.flags.iter().any(|(name, _)| name.starts_with("--del"))
        && sources.iter().any(|source| source.ends_with(['/', '.']));
    paths.push((target.to_owned(), if mirrors { Usage::Remove } else { Usage::Overwrite }));
    let landings = sources
        .iter()
        .map(|source| path::file_name(source))
        .filter(|name| !path::selects_all(name) && *name != "..");
    paths.extend(landings.take(MAX_JOINED).map(|name| (format!("{target}/{name}"), Usage::Name)));
    paths
}

/// Programs whose first operand is a pattern or a script, unless a flag gives it.
fn filter(program: &str, args: &[String], home: &str) -> Spelled {
    let searches = !listed("sed awk gawk jq yq", program);
    let text_flags = match program {
        "awk" | "gawk" => "-F -v",
        "sed" => "-e --expression",
        "jq" | "yq" => "",
        _ => "-e -A -B -C -m -g -t --regexp --include --type",
    };
    let options = Options::anywhere(args, &format!("{text_flags} -f --file {TEXT_FLAGS}"));
    let has_script = options.values("-e -f --expression --regexp --file").next().is_some();
    let before_script = match program {
        "jq" => 2 * args.iter().filter(|arg| listed("--arg --argjson", arg)).count(),
        "yq" => usize::from(args.first().is_some_and(|first| listed("e ea eval eval-all", first))),
        _ => 0,
    };
    let files =
        options.operands.get(usize::from(!has_script) + before_script..).unwrap_or_default();
    let usage = match program {
        "rg" | "ag" if options.has("-u -. --hidden --unrestricted") => Usage::ReadTree,
        "rg" | "ag" => Usage::ReadVisibleTree,

        _ if searches && options.has("-r -R --recursive --dereference-recursive") => {
            Usage::ReadTree
        }
        _ => Usage::Name,
    };
    with_values(
        &options,
        if files.is_empty() && usage == Usage::ReadTree { &["."] } else { files },
        usage,
        text_flags,
        home,
    )
}

fn archive(program: &str, args: &[String], home: &str) -> Spelled {
    let options = Options::anywhere(args, &format!("-C --directory {TEXT_FLAGS}"));
    let first = args.first().map_or("", String::as_str);
    let packs = match program {
        "zip" => options.has("-r --recurse-paths"),
        "7z" => first == "a",
        _ => options.has("-c --create") || (!first.starts_with('-') && first.contains('c')),
    };
    if !packs {
        return with_values(&options, &options.operands, Usage::Name, "", home);
    }
    let excluded = args.iter().skip_while(|&arg| program != "zip" || arg != "-x").skip(1).count();
    let members = &options.operands[..options.operands.len().saturating_sub(excluded)];
    let moves = options.has(if program == "zip" { "-m --move" } else { "--remove-files" });
    let usage = if moves { Usage::Remove } else { Usage::ReadTree };
    let mut paths = with_values(&options, members, usage, "", home);
    // The archive itself may be a disk.
    let device = members.iter().take(2).find(|member| member.starts_with("/dev/"));
    paths.extend(device.map(|&device| (device.to_owned(), Usage::Append)));
    if let Some(directory) = options.value("-C --directory") {
        paths.extend(
            members.iter().take(MAX_JOINED).map(|member| (format!("{directory}/{member}"), usage)),
        );
    }
    paths
}

/// Whether it formats, repartitions or erases its operands.
fn rewrites_a_device(program: &str, options: &Options<'_>) -> bool {
    let says = |verbs| options.operands.iter().any(|operand| listed(verbs, operand));
    match program {
        "wipefs" => options.has("-a -o --all --offset") && !options.has("-n --no-act"),
        "fdisk" | "sfdisk" | "cfdisk" | "gdisk" => !options.has("-l -d -J --list --dump --json"),
        "sgdisk" => options.has("-Z -z -o -d -n --zap --zap-all --clear --delete --new"),
        "parted" => says("mklabel mktable mkpart rm resizepart"),
        "cryptsetup" => says("luksFormat luksErase erase reencrypt"),
        "nvme" => says("format sanitize write-zeroes"),
        "badblocks" => options.has("-w"),
        "hdparm" => options.has("--security-erase --security-erase-enhanced --trim-sector-ranges"),
        "mdadm" => options.has("--zero-superblock --create"),
        _ => {
            program.starts_with("mkfs")
                || program.starts_with("newfs_")
                || listed(FORMATTERS, program)
        }
    }
}
