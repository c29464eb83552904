//! The built-in packs. Each is `rules/NAME.toml`, with its cases in `rules/NAME.jsonl`.

macro_rules! packs {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../rules/", $name, ".toml")))),*]
    };
}

pub(super) const PACKS: &[(&str, &str)] = packs![
    "default",
    "web",
    "sign-in",
    "telemetry",
    "responses",
    "aws",
    "aws-local",
    "llm",
    "gcp",
    "azure",
    "stripe",
    "vercel",
    "github",
    "kubernetes",
    "django",
    "wordpress"
];

/// The lists of words that the packs and the code share.
pub(super) const VOCABULARY: &str = include_str!("../../../rules/words.toml");
