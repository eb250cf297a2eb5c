//! Raster images. A result holds one as `{"type":"image","mime_type":…,"data":BASE64}`.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// The most images that a script may show, or that a model is sent in one reply.
const MAX_IMAGES: usize = 20;
/// The most bytes of them together. In base64 they stay under the 5 MiB at which clients hang up.
const MAX_IMAGE_BYTES: usize = 3 << 20;

/// In a string these quotes would be escaped, so a match is always an object's start.
const START: &str = r#"{"type":"image","mime_type":""#;
const BEFORE_DATA: &str = r#"","data":""#;

/// A PNG, JPEG, GIF or WebP image. SVG can hold scripts, so it counts as text.
#[derive(Clone, Debug)]
pub struct Image {
    /// What its first bytes say that it is, such as `image/png`.
    pub mime_type: &'static str,
    /// The file's content.
    pub bytes: Vec<u8>,
}

impl Image {
    /// The image, if the bytes begin as one does. A file's name or a guest's word never decides.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        Some(Self { mime_type: Self::type_of(&bytes)?, bytes })
    }

    /// The type of an image that begins with `head`.
    pub fn type_of(head: &[u8]) -> Option<&'static str> {
        // Two of the signatures could also begin a text.
        let is_binary = || head.contains(&0);
        match head {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if is_binary() => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] if is_binary() => {
                Some("image/webp")
            }
            _ => None,
        }
    }

    /// Its bytes, as JSON holds them.
    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    /// Whether it can join `others` within the limits.
    pub fn fits_beside(&self, others: &[Self]) -> bool {
        let bytes: usize = others.iter().chain([self]).map(|image| image.bytes.len()).sum();
        others.len() < MAX_IMAGES && bytes <= MAX_IMAGE_BYTES
    }

    /// Takes the images out of a value, as far as they fit the limits, and leaves `(image N)` as
    /// each one's `data`. It works on the text, so that big integers stay exact.
    pub fn detach(json: &str) -> (Cow<'_, str>, Vec<Self>) {
        let (mut rest, mut images, mut copied) = (String::new(), Vec::new(), 0);
        for (start, _) in json.match_indices(START) {
            let Some((at, data)) = data_after(json, start + START.len()) else { continue };
            let image = BASE64_STANDARD.decode(data).ok().and_then(Self::new);
            if let Some(image) = image.filter(|image| image.fits_beside(&images)) {
                images.push(image);
                rest += &format!("{}(image {})", &json[copied..at], images.len());
                copied = at + data.len();
            }
        }
        (if images.is_empty() { json.into() } else { (rest + &json[copied..]).into() }, images)
    }
}

/// The position and the text of `data`, where `mime_type` has its text at `from`.
fn data_after(json: &str, from: usize) -> Option<(usize, &str)> {
    let after_type = &json[from + json[from..].find('"')?..];
    let onwards = after_type.strip_prefix(BEFORE_DATA)?;
    Some((json.len() - onwards.len(), onwards.split_once('"')?.0))
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Image", 3)?;
        object.serialize_field("type", "image")?;
        object.serialize_field("mime_type", self.mime_type)?;
        object.serialize_field("data", &self.base64())?;
        object.end()
    }
}
