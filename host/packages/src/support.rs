//! Which packages can run in the sandbox, and what to use in place of those that cannot.

use neuron_core::Error;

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

const ALTERNATIVES: [(&[&str], &str); 14] = [
    (&["aiohttp", "curl-cffi", "pycurl"], "`httpx` or `requests`"),
    (&["pydantic", "pydantic-core", "msgspec"], "`dataclasses`, `attrs` or `marshmallow`"),
    (&["rpds-py"], "`fastjsonschema` to check JSON against a schema"),
    (&["orjson", "ujson", "python-rapidjson", "jiter"], "`json`"),
    (&["polars", "polars-runtime-32", "pyarrow", "fastparquet"], "`pandas`, with CSV or SQLite"),
    (&["duckdb"], "`sqlite3` or `pandas`"),
    (&["pymupdf", "pypdfium2", "pikepdf", "pdftotext"], "`pypdf`"),
    (&["opencv-python", "opencv-python-headless", "scikit-image"], "`pillow` or `scipy.ndimage`"),
    (
        &["cryptography", "cffi", "bcrypt", "pycryptodome"],
        "`hashlib` or `hmac`, and `pypdf` for PDF",
    ),
    (&["torch", "tensorflow", "jaxlib", "xgboost", "lightgbm"], "`scikit-learn` or `numpy`"),
    (&["numba", "llvmlite", "numexpr"], "`numpy`"),
    (&["selectolax"], "`beautifulsoup4` or `lxml`"),
    (&["python-calamine"], "`openpyxl`"),
    (&["levenshtein", "python-levenshtein"], "`rapidfuzz` or `difflib`"),
];

/// Fails for a package that cannot run here. `is_pure` says that its wheel has no native code.
pub(crate) fn check(name: &str, version: &str, is_pure: bool) -> Result<(), Error> {
    let why = match name {
        "aiohttp" => "needs sockets",
        _ if is_pure || OPTIONAL_NATIVE.contains(&name) => return Ok(()),
        _ => "needs native code",
    };
    Err(Error::manifest(format!("`{name}` {version} {why}, which the sandbox cannot provide"))
        .hint(alternative(name)))
}

fn alternative(name: &str) -> String {
    match ALTERNATIVES.iter().find(|(names, _)| names.contains(&name)) {
        Some((_, instead)) => format!("use {instead}"),
        None => "use a package that is written in pure Python".to_owned(),
    }
}
