//! The `OCHRE_*` environment variables. `docs/settings.md` describes them.

use std::env;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ochre_abi::CheckLevel;
use ochre_blit::{ForcedPaths, Tuning};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::{Limits, Overrides};
use tracing::level_filters::LevelFilter;

/// A kind of device, served by one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentKind {
    /// AMD GPUs.
    Amd,
    /// NVIDIA GPUs.
    Nvidia,
    /// The host's processors.
    Cpu,
}

impl AgentKind {
    /// Every kind, in the order in which the platform lists devices.
    pub const ALL: [Self; 3] = [Self::Amd, Self::Nvidia, Self::Cpu];

    /// Its name in `OCHRE_DEVICES`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd => "amd",
            Self::Nvidia => "nvidia",
            Self::Cpu => "cpu",
        }
    }
}

/// Which of a command buffer's commands are captured, to be replayed as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replay {
    /// Each chain of two or more commands.
    #[default]
    Auto,
    /// Every command that can be captured.
    Captured,
    /// No command.
    Plain,
}

/// When a kernel gets a variant that is specialised to its launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Specialisation {
    /// Never.
    Off,
    /// In the background, once it has run for longer than the variant takes to compile.
    #[default]
    Auto,
    /// At its first launch, which waits for the variant.
    Forced,
}

/// Which vendor strings name a GPU's maker, and not Ochre.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VendorNames {
    /// None.
    Ochre,
    /// Each GPU's own.
    #[default]
    Device,
    /// Those, and the platform's.
    Platform,
}

/// What the user has asked for.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The kinds whose devices are listed, in order.
    pub devices: Vec<AgentKind>,
    /// How much the log says.
    pub log: LevelFilter,
    /// Whether builds go through the disk cache.
    pub cache: bool,
    /// Where the cache is, whether or not it is used. None if there is no home folder.
    pub cache_folder: Option<PathBuf>,
    /// The limits of the cache's size, and of a build's time and memory.
    pub limits: Limits,
    /// What is added to each build.
    pub overrides: Overrides,
    /// When kernels are specialised.
    pub specialisation: Specialisation,
    /// Which vendor strings name a GPU's maker.
    pub vendor_names: VendorNames,
    /// Whether the CPU is listed as a GPU.
    pub cpu_as_gpu: bool,
    /// How command buffers are replayed.
    pub replay: Replay,
    /// The most commands that one launch and all its descendants may enqueue.
    pub child_limit: u64,
    /// The tool libraries to load.
    pub tools: Vec<PathBuf>,
    /// The file that `ochre check` collects findings in.
    pub findings_file: Option<PathBuf>,
    /// Whether the CPU's kernels are listed for perf.
    pub perf_map: bool,
    /// How transfers choose their path.
    pub transfers: Tuning,
    /// A sentence for each value that was not understood, and so was left at its default.
    pub complaints: Vec<String>,
}

/// A parser's result. The error says what it expected.
type Parsed<T = ()> = Result<T, String>;

/// A variable's name, its meaning, and the function that parses a value into the settings.
type Variable = (&'static str, &'static str, fn(&mut Settings, &OsStr) -> Parsed);

const VARIABLES: &[Variable] = &[
    ("OCHRE_DEVICES", "The kinds of device to list, separated by commas: amd, nvidia, cpu.", devices),
    ("OCHRE_LOG", "What to write to standard error: off, error, warn, info, debug or trace.", log),
    ("OCHRE_CACHE", "Whether compiled kernels are kept on disk: on or off.", |s, value| {
        s.cache = switch(value)?;
        Ok(())
    }),
    ("OCHRE_CACHE_DIR", "The cache's folder.", |s, value| {
        s.cache_folder = Some(value.into());
        Ok(())
    }),
    (
        "OCHRE_CACHE_SIZE",
        "The most that the cache keeps, in bytes with an optional K, M or G.",
        |s, value| {
            s.limits.cache_size = positive_size(value)?;
            Ok(())
        },
    ),
    ("OCHRE_BUILD_TIME", "The seconds after which a build is stopped.", |s, value| {
        s.limits.build_time = Duration::from_secs(count(value, 1..=1_000_000_000)? as u64);
        Ok(())
    }),
    ("OCHRE_BUILD_MEMORY", "The most memory that a build may take.", |s, value| {
        s.limits.build_memory = positive_size(value)?;
        Ok(())
    }),
    (
        "OCHRE_SPECIALISE",
        "When kernels are specialised to their launches: off, auto or forced.",
        specialisation,
    ),
    ("OCHRE_REPLAY", "How command buffers are replayed: auto, captured or plain.", replay),
    ("OCHRE_CHILD_LIMIT", "The most commands that one kernel and its children may enqueue.", |s, value| {
        s.child_limit = count(value, 1..=usize::MAX)? as u64;
        Ok(())
    }),
    ("OCHRE_TOOLS", "Tool libraries to load, separated by colons.", |s, value| {
        s.tools = env::split_paths(value).filter(|path| !path.as_os_str().is_empty()).collect();
        Ok(())
    }),
    (
        "OCHRE_VENDOR",
        "Which vendor strings name a GPU's maker: ochre for none, device or platform.",
        vendor_names,
    ),
    ("OCHRE_CPU_AS_GPU", "Whether the CPU is listed as a GPU: on or off.", |s, value| {
        s.cpu_as_gpu = switch(value)?;
        Ok(())
    }),
    ("OCHRE_BUILD_OPTIONS", "Options that are added to those of every build and compilation.", build_options),
    ("OCHRE_SAVE_SOURCES", "A folder that gets each source, with its options.", |s, value| {
        s.overrides.source_folder = Some(value.into());
        Ok(())
    }),
    ("OCHRE_CHECK", "Which mistakes of kernels and commands are looked for: off, bounds or all.", checks),
    ("OCHRE_PERF_MAP", "Whether the CPU's kernels are listed for perf: on or off.", |s, value| {
        s.perf_map = switch(value)?;
        Ok(())
    }),
    (
        "OCHRE_TRANSFER_PATH",
        "Paths that transfers take if they can: plain, blit, engine, staged, pinned.",
        paths,
    ),
    ("OCHRE_INLINE_UP_TO", "The most host memory that the enqueuing thread copies itself.", |s, value| {
        s.transfers.inline_up_to = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_BLIT_UP_TO", "The largest transfer between host and device that a kernel makes.", |s, value| {
        s.transfers.blit_up_to = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_LOCAL_BLIT_UP_TO", "The largest copy within a device that a kernel makes.", |s, value| {
        s.transfers.local_blit_up_to = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_PEER_BLIT_UP_TO", "The largest copy between two devices that a kernel makes.", |s, value| {
        s.transfers.peer_blit_up_to = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_PIN_ABOVE", "The size above which memory is pinned instead of staged.", |s, value| {
        s.transfers.pin_above = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_PIN_PIECE", "The most that one pin covers.", |s, value| {
        s.transfers.pin_piece = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_PIN_BUDGET", "The most that transfers keep pinned at once.", |s, value| {
        s.transfers.pin_budget = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_STAGING_CHUNK", "The size of a staging chunk.", |s, value| {
        s.transfers.chunk = Some(size(value)?);
        Ok(())
    }),
    ("OCHRE_STAGING_CHUNKS", "The number of chunks in the staging ring.", |s, value| {
        s.transfers.chunks = Some(count(value, 1..=65_536)?);
        Ok(())
    }),
    ("OCHRE_STAGING_THREADS", "The threads that stage one large transfer.", |s, value| {
        s.transfers.staging_threads = Some(count(value, 1..=16)?);
        Ok(())
    }),
];

impl Settings {
    /// Reads this process's environment, unless the process is privileged, for example by set-user-ID.
    pub fn from_env() -> Self {
        Self::from_lookup(ochre_os::trusted_variable)
    }

    /// Reads variables through `lookup`. An empty variable counts as unset.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        let get = |name| lookup(name).filter(|value| !value.is_empty());
        // A relative path would put a cache in every working directory, and XDG says to ignore it.
        let folder = |name| get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
        let mut settings = Self {
            devices: AgentKind::ALL.into(),
            log: LevelFilter::OFF,
            cache: true,
            cache_folder: user_cache.map(|folder| folder.join("ochre")),
            limits: Limits::default(),
            overrides: Overrides::default(),
            specialisation: Specialisation::default(),
            vendor_names: VendorNames::default(),
            cpu_as_gpu: false,
            replay: Replay::default(),
            child_limit: 1 << 20,
            tools: Vec::new(),
            findings_file: get("OCHRE_CHECK_FILE").map(PathBuf::from),
            // `perf record` sets this for the program that it starts.
            perf_map: get("PERF_BUILDID_DIR").is_some(),
            transfers: Tuning::default(),
            complaints: Vec::new(),
        };
        for (name, _, apply) in VARIABLES {
            if let Some(value) = get(name)
                && let Err(expected) = apply(&mut settings, &value)
            {
                settings.complaints.push(format!("{name}={value:?}: {expected}"));
            }
        }
        settings
    }

    /// The name and meaning of each variable.
    pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
        VARIABLES.iter().map(|&(name, meaning, _)| (name, meaning))
    }

    /// Where finished builds are kept, if anywhere.
    pub fn cache_dir(&self) -> Option<PathBuf> {
        self.cache_folder.clone().filter(|_| self.cache)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_lookup(|_| None)
    }
}

fn devices(settings: &mut Settings, value: &OsStr) -> Parsed {
    let (words, parsed) = list(value, &["amd", "nvidia", "cpu", "none"]);
    if !words.is_empty() {
        settings.devices.retain(|kind| words.contains(&kind.name()));
    }
    parsed
}

fn paths(settings: &mut Settings, value: &OsStr) -> Parsed {
    const NAMES: [&str; 5] = ["plain", "blit", "engine", "staged", "pinned"];
    let (words, parsed) = list(value, &NAMES);
    settings.transfers.forced =
        words.iter().filter_map(|word| ForcedPaths::from_name(&word.to_uppercase())).collect();
    parsed
}

fn specialisation(settings: &mut Settings, value: &OsStr) -> Parsed {
    settings.specialisation = match &*word(value) {
        "off" => Specialisation::Off,
        "auto" => Specialisation::Auto,
        "forced" => Specialisation::Forced,
        _ => return Err(refuse("off, auto or forced")),
    };
    Ok(())
}

fn checks(settings: &mut Settings, value: &OsStr) -> Parsed {
    settings.overrides.checks = match &*word(value) {
        "off" | "0" => CheckLevel::Off,
        "bounds" => CheckLevel::Bounds,
        "all" | "on" | "1" => CheckLevel::All,
        _ => return Err(refuse("off, bounds or all")),
    };
    Ok(())
}

fn replay(settings: &mut Settings, value: &OsStr) -> Parsed {
    settings.replay = match &*word(value) {
        "auto" => Replay::Auto,
        "captured" => Replay::Captured,
        "plain" => Replay::Plain,
        _ => return Err(refuse("auto, captured or plain")),
    };
    Ok(())
}

fn vendor_names(settings: &mut Settings, value: &OsStr) -> Parsed {
    settings.vendor_names = match &*word(value) {
        "ochre" => VendorNames::Ochre,
        "device" => VendorNames::Device,
        "platform" => VendorNames::Platform,
        _ => return Err(refuse("ochre, device or platform")),
    };
    Ok(())
}

fn build_options(settings: &mut Settings, value: &OsStr) -> Parsed {
    let options = value.to_string_lossy();
    if let Err(error) = CompileOptions::parse(&options) {
        return Err(format!("{}, so none is added", error.log().trim_start_matches("error: ").trim_end()));
    }
    settings.overrides.options = options.into();
    Ok(())
}

fn log(settings: &mut Settings, value: &OsStr) -> Parsed {
    let level = word(value).parse().ok();
    // A bad value gives `warn` and not the default, because with the log off its warning could not be seen.
    settings.log = level.unwrap_or(LevelFilter::WARN);
    level.map(drop).ok_or("this is not off, error, warn, info, debug or trace, so warn is used".into())
}

fn word(value: &OsStr) -> String {
    value.to_string_lossy().trim().to_ascii_lowercase()
}

fn refuse(expected: &str) -> String {
    format!("this is not {expected}, so the default is used")
}

/// The known words of a comma-separated list, and a complaint about the first other one.
fn list(value: &OsStr, known: &[&'static str]) -> (Vec<&'static str>, Parsed) {
    let text = word(value);
    let words: Vec<_> = text.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    let parsed = match words.iter().find(|word| !known.contains(word)) {
        Some(other) => Err(format!("{other:?} is not one of {}, and is ignored", known.join(", "))),
        None => Ok(()),
    };
    (known.iter().copied().filter(|word| words.contains(word)).collect(), parsed)
}

fn switch(value: &OsStr) -> Parsed<bool> {
    match &*word(value) {
        "1" | "on" | "yes" | "true" => Ok(true),
        "0" | "off" | "no" | "false" => Ok(false),
        _ => Err(refuse("on or off")),
    }
}

fn count(value: &OsStr, range: RangeInclusive<usize>) -> Parsed<usize> {
    let count = word(value).parse().ok().filter(|count| range.contains(count));
    count.ok_or_else(|| refuse(&format!("a whole number from {} to {}", range.start(), range.end())))
}

fn size(value: &OsStr) -> Parsed<usize> {
    let text = word(value);
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.trim_start() {
        "" => Some(1),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        _ => None,
    };
    let size = scale.and_then(|scale| digits.parse::<usize>().ok()?.checked_mul(scale));
    size.ok_or_else(|| refuse("a size such as 4096, 64K, 2M or 1G"))
}

fn positive_size(value: &OsStr) -> Parsed<u64> {
    match size(value)? {
        0 => Err(refuse("above 0")),
        size => Ok(size as u64),
    }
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
        assert_eq!(devices(""), AgentKind::ALL);
        assert_eq!(devices("cpu, NVIDIA,"), [AgentKind::Nvidia, AgentKind::Cpu]);
        assert_eq!(devices("fpga,cpu"), [AgentKind::Cpu]);
        assert_eq!(devices("none"), []);
    }

    #[test]
    fn the_cache_goes_where_the_most_specific_variable_says() {
        let all =
            [("HOME", "/h"), ("XDG_CACHE_HOME", "/x"), ("OCHRE_CACHE_DIR", "/o"), ("OCHRE_CACHE", "Off")];
        let expected = [None, Some("/h/.cache/ochre"), Some("/x/ochre"), Some("/o"), None];
        for (count, folder) in expected.into_iter().enumerate() {
            assert_eq!(with(&all[..count]).cache_dir(), folder.map(PathBuf::from));
        }
        assert_eq!(with(&[all[0], ("XDG_CACHE_HOME", "x")]).cache_dir(), Some("/h/.cache/ochre".into()));
    }

    #[test]
    fn good_values_apply() {
        let Settings { log, replay, tools, limits, transfers, complaints, .. } = with(&[
            ("OCHRE_LOG", " Debug"),
            ("OCHRE_CACHE_SIZE", "5 GiB"),
            ("OCHRE_BUILD_TIME", "7"),
            ("OCHRE_REPLAY", "plain"),
            ("OCHRE_TOOLS", "/a b.so::c.so"),
            ("OCHRE_TRANSFER_PATH", "Pinned, blit"),
            ("OCHRE_BLIT_UP_TO", " 2M"),
            ("OCHRE_PIN_ABOVE", "0"),
        ]);
        assert_eq!((log, complaints), (LevelFilter::DEBUG, Vec::new()));
        assert_eq!((replay, tools), (Replay::Plain, vec!["/a b.so".into(), "c.so".into()]));
        assert_eq!((limits.cache_size, limits.build_time.as_secs()), (5 << 30, 7));
        assert_eq!(transfers.forced, ForcedPaths::PINNED | ForcedPaths::BLIT);
        assert_eq!((transfers.blit_up_to, transfers.pin_above), (Some(2 << 20), Some(0)));
    }

    #[test]
    fn a_bad_value_is_reported_and_leaves_the_default() {
        // Any text is a path.
        for (name, _) in Settings::variables()
            .filter(|&(name, _)| !["OCHRE_CACHE_DIR", "OCHRE_SAVE_SOURCES", "OCHRE_TOOLS"].contains(&name))
        {
            for value in ["warp", "-1", "1.5", "99999999999G", "é"] {
                let mut settings = with(&[(name, value)]);
                let complaints = std::mem::take(&mut settings.complaints);
                assert!(matches!(&complaints[..], [one] if one.contains(name) && one.contains(value)));
                let log = if name == "OCHRE_LOG" { LevelFilter::WARN } else { LevelFilter::OFF };
                assert_eq!(format!("{settings:?}"), format!("{:?}", Settings { log, ..Settings::default() }));
            }
        }
    }

    #[test]
    fn the_manual_lists_these_variables_and_no_others() {
        let (page, _for_developers) =
            include_str!("../../docs/settings.md").split_once("## For developers").unwrap();
        let listed =
            page.lines().filter_map(|line| Some(line.strip_prefix("| `OCHRE_")?.split_once("` |")?.0));
        let listed: Vec<_> = listed.map(|name| format!("OCHRE_{name}")).collect();
        assert_eq!(listed, Settings::variables().map(|(name, _)| name).collect::<Vec<_>>());
    }
}
