//! A resolver goes back through old versions until one fits. This notices when it went far.

use neuron_core::{Error, Requirement, Result};

use crate::index::{Link, release};

/// Fails if the chosen `version` is far behind the index's newest, and nobody asked for that.
pub(super) fn check(
    name: &str,
    version: &str,
    links: &[Link],
    requirements: &[Requirement],
) -> Result<()> {
    let released = links.iter().filter(|link| !link.is_yanked);
    let released = Vec::from_iter(released.filter_map(|link| Some((link.final_version()?, link))));
    let Some(newest) = released.iter().map(|(its, _)| its).max_by_key(|its| release(its)) else {
        return Ok(());
    };
    let (chosen, latest) = (release(version), release(newest));
    let has_wheel = released.iter().any(|(its, link)| its == newest && link.is_usable_wheel());
    let is_other_series = series(&chosen) != series(&latest);
    let is_other_minor = !chosen.iter().take(2).eq(latest.iter().take(2));

    let declared = Vec::from_iter(requirements.iter().filter(|it| it.name() == name));
    let is_too_old = match declared[..] {
        // Another package may have ruled the newest out on purpose.
        [] => is_other_series && !has_wheel,
        _ if declared.iter().any(|it| it.has_upper_bound()) => false,
        _ => is_other_series || (is_other_minor && !has_wheel),
    };
    if chosen >= latest || !is_too_old {
        return Ok(());
    }
    let why = match has_wheel {
        true => "needs other versions of some packages than can be had here",
        false => "has no wheel that could run here",
    };
    let message = format!("`{name}` {newest} {why}, and only the much older {version} fits");
    Err(Error::manifest(message).hint(format!(
        "use another package, or declare `{name}=={version}` if that version will do"
    )))
}

/// The numbers up to the first that is not zero, which by convention mark a breaking change.
fn series(release: &[u64]) -> &[u64] {
    &release[..release.iter().position(|number| *number != 0).map_or(0, |first| first + 1)]
}
