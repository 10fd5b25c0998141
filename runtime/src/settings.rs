//! The `OCHRE_*` environment variables. `docs/settings.md` describes them.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use ochre_blit::Tuning;

/// A kind of device, served by one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// AMD GPUs.
    Amd,
    /// NVIDIA GPUs.
    Nvidia,
    /// The host's processors.
    Cpu,
}

impl Family {
    /// Every family with its name, in the order in which the platform lists devices.
    const ALL: [(Self, &str); 3] = [(Self::Amd, "amd"), (Self::Nvidia, "nvidia"), (Self::Cpu, "cpu")];

    /// The families in a comma-separated list.
    fn chosen_by(list: &str) -> Vec<Self> {
        let words: Vec<_> = list.split(',').map(|word| word.trim().to_ascii_lowercase()).collect();
        for word in words.iter().filter(|word| !word.is_empty()) {
            if !Self::ALL.iter().any(|(_, name)| name == word) {
                tracing::warn!("OCHRE_DEVICES: \"{word}\" is not amd, nvidia or cpu");
            }
        }
        let chosen = Self::ALL.iter().filter(|(_, name)| words.iter().any(|word| word == name));
        chosen.map(|&(family, _)| family).collect()
    }
}

/// What the user has asked for.
#[derive(Clone)]
pub struct Settings {
    /// The families whose devices are listed, in order.
    pub devices: Vec<Family>,
    /// Where finished builds are kept, if anywhere.
    pub cache_dir: Option<PathBuf>,
    /// How transfers choose their path.
    pub transfers: Tuning,
}

impl Settings {
    /// Reads this process's environment.
    pub fn from_env() -> Self {
        Self::from_lookup(|name| env::var_os(name))
    }

    /// Reads variables through `lookup`. An empty variable counts as unset.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        let bytes = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let text = |name: &str| bytes(name).map(|value| value.to_string_lossy().trim().to_owned());
        let path = |name: &str| bytes(name).map(PathBuf::from);
        let user_cache = path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
        let cache_dir = path("OCHRE_CACHE_DIR").or_else(|| Some(user_cache?.join("ochre")));
        Self {
            devices: match text("OCHRE_DEVICES") {
                Some(list) => Family::chosen_by(&list),
                None => Family::ALL.map(|(family, _)| family).into(),
            },
            cache_dir: cache_dir.filter(|_| text("OCHRE_CACHE").is_none_or(|value| is_on(&value))),
            transfers: Tuning::from_lookup(text),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_lookup(|_| None)
    }
}

fn is_on(value: &str) -> bool {
    !["0", "off", "no", "false"].iter().any(|off| value.eq_ignore_ascii_case(off))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variables: &[(&str, &str)]) -> Settings {
        Settings::from_lookup(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn the_device_filter_keeps_the_platforms_order() {
        let devices = |list| with(&[("OCHRE_DEVICES", list)]).devices;
        assert_eq!(devices(""), [Family::Amd, Family::Nvidia, Family::Cpu]);
        assert_eq!(devices("cpu, NVIDIA,"), [Family::Nvidia, Family::Cpu]);
        assert_eq!(devices("fpga"), []);
    }

    #[test]
    fn the_cache_goes_where_the_most_specific_variable_says() {
        let all =
            [("HOME", "/h"), ("XDG_CACHE_HOME", "/x"), ("OCHRE_CACHE_DIR", "/o"), ("OCHRE_CACHE", "Off")];
        let expected = [None, Some("/h/.cache/ochre"), Some("/x/ochre"), Some("/o"), None];
        for (count, folder) in expected.into_iter().enumerate() {
            assert_eq!(with(&all[..count]).cache_dir, folder.map(PathBuf::from));
        }
    }
}
