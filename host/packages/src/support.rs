//! Which packages can run in the sandbox, and what to use in place of those that cannot.

use neuron_core::{Error, Result};

/// Packages whose native part only makes them faster. Their Linux wheel runs without it.
const OPTIONAL_NATIVE: [&str; 25] = [
    "black",
    "charset-normalizer",
    "chardet",
    "coverage",
    "fastavro",
    "fonttools",
    "frozenlist",
    "ijson",
    "immutables",
    "lazy-object-proxy",
    "markupsafe",
    "msgpack",
    "multidict",
    "peewee",
    "propcache",
    "protobuf",
    "pyrsistent",
    "pyyaml",
    "rapidfuzz",
    "simplejson",
    "sqlalchemy",
    "tomli",
    "wrapt",
    "yarl",
    "zope-interface",
];

/// Native packages that others declare, and work without.
pub(crate) const LEFT_OUT: [&str; 3] = ["greenlet", "ruamel-yaml-clib", "ruamel-yaml-clibz"];

/// The packages of the data image that can come from nowhere else, or that always need one which
/// can. Its other packages can also come as wheels, which spares a script the image.
pub(crate) const ONLY_IN_IMAGE: [&str; 12] = [
    "contourpy",
    "kiwisolver",
    "lxml",
    "matplotlib",
    "numpy",
    "pandas",
    "pillow",
    "regex",
    "scikit-learn",
    "scipy",
    "seaborn",
    "statsmodels",
];

/// The image's other packages that are imported when a call begins. A lock with another version of
/// one needs the whole stack imported anew.
pub const IMPORTED_AHEAD: [&str; 11] = [
    "charset-normalizer",
    "cycler",
    "fonttools",
    "joblib",
    "narwhals",
    "packaging",
    "pyparsing",
    "python-dateutil",
    "six",
    "threadpoolctl",
    "tzdata",
];

const ALTERNATIVES: [(&[&str], &str); 14] = [
    (&["aiohttp", "curl-cffi", "pycurl"], "`httpx` or `requests`"),
    (&["pydantic", "pydantic-core", "msgspec"], "`dataclasses`, `attrs` or `marshmallow`"),
    (&["jsonschema", "rpds-py"], "`fastjsonschema` to check JSON against a schema"),
    (&["orjson", "ujson", "python-rapidjson", "jiter"], "`json`"),
    (&["polars", "polars-runtime-32", "pyarrow", "fastparquet"], "`pandas`, with CSV or SQLite"),
    (&["duckdb"], "`sqlite3` or `pandas`"),
    (&["pdfminer-six", "pdfplumber", "pymupdf", "pypdfium2", "pikepdf", "pdftotext"], "`pypdf`"),
    (&["opencv-python", "opencv-python-headless", "scikit-image"], "`pillow` or `scipy.ndimage`"),
    (&["cryptography", "bcrypt", "pycryptodome"], "`hashlib` or `hmac`"),
    (&["torch", "tensorflow", "jaxlib", "xgboost", "lightgbm"], "`scikit-learn` or `numpy`"),
    (&["numba", "llvmlite", "numexpr"], "`numpy`"),
    (&["selectolax"], "`beautifulsoup4` or `lxml`"),
    (&["python-calamine"], "`openpyxl`"),
    (&["levenshtein", "python-levenshtein"], "`rapidfuzz` or `difflib`"),
];

/// Fails for a package that cannot run here. `is_pure` says that its wheel has no native code.
pub(crate) fn check(name: &str, version: &str, is_pure: bool, declared: &[String]) -> Result<()> {
    let why = match name {
        "aiohttp" => "needs sockets",
        _ if is_pure || OPTIONAL_NATIVE.contains(&name) => return Ok(()),
        _ => "needs native code",
    };
    let mut message = format!("`{name}` {version} {why}, which the sandbox cannot provide");
    let mut culprits = vec![name];
    if !declared.iter().any(|it| it == name) {
        message += &format!("; it is a dependency of `{}`", declared.join("` or `"));
        // What the author asked for tells more about the need than its dependency does.
        culprits.splice(..0, declared.iter().map(String::as_str));
    }
    let alternative = |name| ALTERNATIVES.iter().find(|(names, _)| names.contains(&name));
    let instead = culprits.into_iter().find_map(alternative).map(|(_, instead)| *instead);
    let instead = instead.unwrap_or("a package that is written in pure Python");
    Err(Error::manifest(message).hint(format!("use {instead}")))
}
