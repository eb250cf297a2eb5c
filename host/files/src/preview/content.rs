//! Telling text from images, programs and other binary files, by name and first bytes.

use neuron_core::Image;

use std::borrow::Cow;

use neuron_core::text;

/// How many of a file's first bytes decide what it is.
pub(super) const HEAD_BYTES: u64 = 8192;

/// How the files of machine code and bytecode begin.
const PROGRAM_SIGNATURES: &[&[u8]] =
    &[b"\x7fELF", b"MZ", b"\0asm", b"\xca\xfe\xba\xbe", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"];
/// The extensions of scripts, programs and launchers.
const PROGRAM_EXTENSIONS: &str = "appimage bash bat cjs class cmd command desktop dll dylib exe \
    fish jar js lnk lua mjs msi php pl plist ps1 pth py pyc rb service sh so ts vbs wasm zsh";
/// Files whose content a shell or a common tool runs or obeys without being asked to.
const STARTUP_FILES: &str = ".bash_aliases .bash_login .bash_logout .bash_profile .bashrc .envrc \
    .gitconfig .profile .vimrc .zlogin .zprofile .zshenv .zshrc authorized_keys crontab makefile";
/// Parts of the paths of such files.
const STARTUP_PLACES: &[&str] =
    &["/.git/hooks/", "/.git/config", "/.github/workflows/", "/.ssh/config", "/etc/cron"];
/// The extensions of files that programs read as text, whatever bytes they hold.
const TEXT_EXTENSIONS: &str = "cfg conf csv env html ini json md sql toml txt xml yaml yml";

/// Whether it is an image, a PDF or a ZIP archive, as office documents are.
pub(super) fn is_document(head: &[u8]) -> bool {
    Image::type_of(head).is_some() || head.starts_with(b"%PDF-") || head.starts_with(b"PK\x03\x04")
}

/// Whether a file that starts so is text in some encoding. A few stray bytes do not make it binary,
/// or adding one would hide a file from its approver.
pub fn is_text(head: &[u8]) -> bool {
    let head = &head[..head.len().min(HEAD_BYTES as usize)];
    let is_control = |byte: &&u8| **byte < b' ' && !b"\t\n\r\x0c\x1b".contains(*byte);
    is_utf16(head)
        || (!is_document(head) && head.iter().filter(is_control).count() * 20 <= head.len())
}

/// A file's content as text: UTF-8, or UTF-16 after its mark, with any other byte as `\xNN`.
pub(super) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| text::source(bytes), Cow::Borrowed)
}

fn is_utf16(head: &[u8]) -> bool {
    head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff")
}

pub(super) fn starts_like_program(head: &[u8]) -> bool {
    head.starts_with(b"#!")
        || (!is_text(head) && PROGRAM_SIGNATURES.iter().any(|start| head.starts_with(start)))
}

pub(super) fn is_named_like_program(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    has_extension(name, PROGRAM_EXTENSIONS)
        || STARTUP_FILES.split(' ').any(|known| known.eq_ignore_ascii_case(name))
        || STARTUP_PLACES.iter().any(|place| path.contains(place))
}

pub(super) fn is_named_like_text(path: &str) -> bool {
    has_extension(path, TEXT_EXTENSIONS)
}

fn has_extension(path: &str, extensions: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        extensions.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
    })
}
