//! An archive as an OCI artifact: an empty configuration, and one layer that is the archive.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Cursor;
use std::str::FromStr;
use std::time::Duration;

use docker_credential::DockerCredential;
use neuron_core::{Error, ErrorClass, Result, text};
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_TITLE;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError as Failure, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest};
use oci_client::secrets::RegistryAuth;
use url::{Host, Url};

use crate::archive::{MAX_ARCHIVE_BYTES, too_large};

const ARTIFACT_TYPE: &str = "application/vnd.neuron.archive.v1";
const LAYER_TYPE: &str = "application/vnd.neuron.archive.v1+zip";
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
/// How long a registry may send nothing.
const SILENCE: Duration = Duration::from_secs(60);

/// A place in a registry, such as `registry.example/team/word-count:1.0`.
#[derive(Clone, Debug)]
pub struct Reference(oci_client::Reference);

/// What a registry gave. Nothing in it has been verified but its hashes.
pub struct Pulled {
    /// The archive.
    pub bytes: Vec<u8>,
    /// The digest that names this artifact for good.
    pub digest: String,
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let invalid = |why: &dyn fmt::Display| {
            Error::usage(format!("`{}` is not a reference: {why}", text::excerpt(written, 200)))
                .hint("write it like `registry.example/team/word-count:1.0`")
        };
        let parsed: oci_client::Reference = written.parse().map_err(|cause| invalid(&cause))?;
        // The library would send a bare name to Docker Hub, which its writer may not have meant.
        match written.split_once('/') {
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => Ok(Self(parsed)),
            _ => Err(invalid(&"it names no registry")),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Reference {
    /// `NAME:TAG`, without the registry and namespace, which differ in a mirror. None for a digest.
    pub fn tag(&self) -> Option<String> {
        let name = self.0.repository().rsplit('/').next()?;
        self.0.tag().filter(|_| self.0.digest().is_none()).map(|tag| format!("{name}:{tag}"))
    }

    /// The same repository, at a digest.
    #[must_use]
    pub fn at_digest(&self, digest: &str) -> Self {
        Self(self.0.clone_with_digest(digest.to_owned()))
    }

    /// Uploads an archive, and returns its digest. Other clients will save it as `file_name`.
    pub async fn push(&self, archive: Vec<u8>, file_name: String) -> Result<String> {
        let title = BTreeMap::from([(ORG_OPENCONTAINERS_IMAGE_TITLE.to_owned(), file_name)]);
        let layers = [ImageLayer::new(archive, LAYER_TYPE.to_owned(), Some(title))];
        let config = Config::new(b"{}".to_vec(), EMPTY_TYPE.to_owned(), None);
        let manifest = OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
            artifact_type: Some(ARTIFACT_TYPE.to_owned()),
            ..OciImageManifest::build(&layers, &config, None)
        };
        let push = async {
            let (client, credentials) = (self.client()?, self.credentials());
            client.push(&self.0, &layers, config, &credentials, Some(manifest)).await?;
            client.fetch_manifest_digest(&self.0, &credentials).await
        };
        push.await.map_err(|failure| self.explain("push to", &failure))
    }

    /// Downloads an archive.
    pub async fn pull(&self) -> Result<Pulled> {
        let failed = |failure| self.explain("pull", &failure);
        let client = self.client().map_err(failed)?;
        let (manifest, digest) =
            client.pull_manifest(&self.0, &self.credentials()).await.map_err(failed)?;
        let layer = match &manifest {
            OciManifest::Image(OciImageManifest { layers, .. }) if layers.len() == 1 => &layers[0],
            _ => return Err(Error::manifest(format!("`{self}` is not a neuron"))),
        };
        let size = u64::try_from(layer.size).ok().filter(|size| *size <= MAX_ARCHIVE_BYTES);
        let mut bytes = vec![0; size.ok_or_else(|| too_large().at(self))? as usize];
        // The slice cannot grow, so a layer that is longer than it declares fails. Giving only the
        // digest keeps the library from following a layer's `urls` to other hosts.
        let mut written = Cursor::new(bytes.as_mut_slice());
        client.pull_blob(&self.0, layer.digest.as_str(), &mut written).await.map_err(failed)?;
        Ok(Pulled { bytes, digest })
    }

    fn client(&self) -> Result<oci_client::Client, Failure> {
        neuron_net::install_tls_provider();
        let protocol = if self.is_local() { ClientProtocol::Http } else { ClientProtocol::Https };
        let (read_timeout, connect_timeout) = (Some(SILENCE), Some(SILENCE));
        ClientConfig { protocol, read_timeout, connect_timeout, ..Default::default() }.try_into()
    }

    fn is_local(&self) -> bool {
        Url::parse(&format!("http://{}", self.0.registry())).is_ok_and(|url| match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        })
    }

    /// What `docker login`, `oras login` or `podman login` stored.
    fn credentials(&self) -> RegistryAuth {
        let registry = self.0.registry();
        let stored = docker_credential::get_credential(registry)
            .or_else(|_| docker_credential::get_podman_credential(registry));
        match stored {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                RegistryAuth::Basic(user, password)
            }
            // Azure's registry, which issues these, takes one as this user's password.
            Ok(DockerCredential::IdentityToken(token)) => {
                RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".to_owned(), token)
            }
            Err(_) => RegistryAuth::Anonymous,
        }
    }

    fn explain(&self, verb: &str, failure: &Failure) -> Error {
        let has_code = |codes: &[OciErrorCode]| {
            matches!(failure, Failure::RegistryError { envelope, .. }
                if envelope.errors.iter().any(|error| codes.contains(&error.code)))
        };
        let error = |class, why: &str| Error::new(class, format!("cannot {verb} `{self}`: {why}"));
        let is_refused = has_code(&[OciErrorCode::Unauthorized, OciErrorCode::Denied])
            || matches!(
                failure,
                Failure::UnauthorizedError { .. }
                    | Failure::AuthenticationFailure(_)
                    | Failure::ServerError { code: 401 | 403, .. }
            );
        match failure {
            _ if is_refused => error(ErrorClass::Host, "the registry refused the credentials")
                .hint(format!("sign in with `docker login {}`, or with oras", self.0.registry())),
            _ if has_code(&[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown]) => {
                error(ErrorClass::NotFound, "the registry does not have it")
            }
            Failure::DigestError(_) | Failure::IoError(_) => {
                error(ErrorClass::Signature, "what the registry sent does not match its digest")
            }
            Failure::RequestError(cause) => {
                let cause = neuron_net::root_cause(cause);
                error(ErrorClass::Host, &format!("the connection failed: {cause}"))
                    .hint("try again")
            }
            _ => error(ErrorClass::Host, &text::excerpt(&failure.to_string(), 500)),
        }
    }
}
