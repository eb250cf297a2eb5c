//! Judging the signature of a version, wherever it was stored.

use std::sync::Arc;

use neuron_core::{Bundle, Digest, Error, ErrorClass, Manifest, Result};
use neuron_workspace::{SIGNATURE, SigningKeys};

/// The files of one version, as far as they could be read. Only [`Files::judge`] makes them, so no
/// store can pass off files as verified.
pub struct Files {
    pub(crate) bundle: Option<Bundle>,
    pub(crate) manifest: Option<Arc<Manifest>>,
    /// Why they must not run. Its class is `signature` unless they verify.
    pub(crate) problem: Option<Error>,
}

impl Files {
    /// Verifies the bundle that `read` gives. Only a fault of the machine is an `Err`.
    ///
    /// `read` may ask whether a bundle is signed. One that is must then be its result.
    pub fn judge(
        name: &str,
        keys: &SigningKeys,
        signature: Option<&[u8]>,
        read: impl FnOnce(&mut dyn FnMut(&Bundle) -> bool) -> Result<Bundle>,
    ) -> Result<Self> {
        let invalid = |why: &str| {
            Error::new(
                ErrorClass::Signature,
                format!("the signature of `{name}` is not valid: {why}"),
            )
            .hint(format!("install it again, or restore its files and run `neuron verify {name}`"))
        };
        let mut verifies = false;
        let is_signed = |bundle: &Bundle| signature.is_some_and(|tag| keys.verify(bundle, tag));
        let read = read(&mut |bundle| {
            verifies = is_signed(bundle);
            verifies
        });
        let bundle = match read {
            Ok(bundle) => bundle,
            Err(error) if error.class == ErrorClass::Host => return Err(error),
            Err(error) => {
                let problem = Some(invalid(&error.message));
                return Ok(Self { bundle: None, manifest: None, problem });
            }
        };
        let manifest = bundle.manifest();
        let problem = match (signature, &manifest) {
            (None, _) => Some(invalid(&format!("there is no {SIGNATURE}"))),
            _ if !verifies && !is_signed(&bundle) => {
                Some(invalid("its files were changed, or were signed with another key"))
            }
            (_, Ok(manifest)) if *manifest.name != *name => {
                Some(invalid(&format!("it was signed under the name `{}`", manifest.name)))
            }
            (_, manifest) => manifest.as_ref().err().cloned(),
        };
        Ok(Self { bundle: Some(bundle), manifest: manifest.ok().map(Arc::new), problem })
    }

    /// The bundle if it could be read, verified or not.
    pub fn unverified(&self) -> Option<&Bundle> {
        self.bundle.as_ref()
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        self.bundle.as_ref().map(Bundle::digest)
    }

    pub(crate) fn signature_ok(&self) -> bool {
        self.problem.as_ref().is_none_or(|problem| problem.class != ErrorClass::Signature)
    }

    /// The bundle and manifest, if they are fit to run.
    pub(crate) fn verified(&self) -> Result<(&Bundle, &Arc<Manifest>)> {
        match (&self.problem, &self.bundle, &self.manifest) {
            (None, Some(bundle), Some(manifest)) => Ok((bundle, manifest)),
            (problem, ..) => Err(problem.clone().expect("files that were not read have a problem")),
        }
    }
}
