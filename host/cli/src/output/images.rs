//! A result's images, for a person who cannot read base64.

use std::borrow::Cow;
use std::os::unix::fs::PermissionsExt;
use std::{fs, io};

use neuron_core::Context;
use neuron_host::{Image, Result};
use tempfile::Builder;

use super::Output;

impl Output {
    /// Saves the images of a value in a new private directory, and returns the value without them.
    pub(super) fn save_images<'a>(&self, value: &'a str) -> Result<Cow<'a, str>> {
        let (rest, images) = Image::detach(value);
        if images.is_empty() {
            return Ok(rest);
        }
        let save = || -> io::Result<()> {
            let private = fs::Permissions::from_mode(0o700);
            let dir =
                Builder::new().prefix("neuron-images-").permissions(private).tempdir()?.keep();
            for (number, image) in (1..).zip(&images) {
                let path =
                    dir.join(format!("{number}.{}", image.mime_type.trim_start_matches("image/")));
                fs::write(&path, &image.bytes)?;
                self.note(format!("image {number}: {}", path.display()));
            }
            Ok(())
        };
        save().host_context(|| "cannot save the result's images").map(|()| rest)
    }
}
