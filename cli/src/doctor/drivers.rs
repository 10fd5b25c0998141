//! Checks each vendor's driver and its devices. If it lists none, this finds the reason and a remedy.

use std::fs;
use std::path::Path;

use ochre_runtime::{AgentKind, Settings};

use super::devices::Progress;
use super::probe::{Outcome, Probe};
use super::report::{Finding, Report};

/// What the doctor knows about one vendor's GPUs.
struct Vendor {
    name: &'static str,
    pci_id: &'static str,
    /// A part of the logged reason when the driver is absent, and the remedy if the machine does have such a GPU.
    no_driver: (&'static str, &'static str),
    /// A part of each other reason, and its remedy. The first that matches is used.
    remedies: &'static [(&'static str, &'static str)],
}

const AMD: Vendor = Vendor {
    name: "AMD",
    pci_id: "0x1002",
    no_driver: (
        "/dev/kfd: No such file",
        "Load the amdgpu kernel module. Give a container --device=/dev/kfd --device=/dev/dri.",
    ),
    remedies: &[
        ("Permission denied", "Run `sudo usermod -aG render,video $USER`, and log in again."),
        ("cannot load ROCr", "Run `sudo apt-get install libhsa-runtime64-1`, or set ROCM_PATH to your ROCm."),
        ("ROCr lists none", "Unset ROCR_VISIBLE_DEVICES, or set ROCM_PATH to a ROCm that knows this GPU."),
        ("no target for", "Ochre needs a GPU from gfx900 to gfx1201."),
        ("", "See whether `rocminfo` lists the GPU. If it does not, mend the ROCm installation."),
    ],
};

const NVIDIA: Vendor = Vendor {
    name: "NVIDIA",
    pci_id: "0x10de",
    no_driver: (
        "libcuda.so.1: cannot open",
        "Install NVIDIA's driver: on Debian, nvidia-driver and libcuda1. Give a container --gpus=all.",
    ),
    remedies: &[
        ("undefined symbol", "The driver is too old. Ochre needs version 515 or later."),
        ("DRIVER_MISMATCH", "The driver's kernel module and library are of different versions. Reboot."),
        ("NO_DEVICE", "Unset CUDA_VISIBLE_DEVICES, and see whether `nvidia-smi` lists the GPU."),
        ("too old", "Ochre needs compute capability 6.0 or later."),
        ("", "See whether `nvidia-smi` lists the GPU. If it does not, install the driver again."),
    ],
};

pub fn check(library: &Path, settings: &Settings, report: &mut Report) {
    for kind in AgentKind::ALL {
        let name = kind.name();
        if !settings.devices.contains(&kind) {
            report.add(name, [Finding::note("OCHRE_DEVICES leaves it out")]);
            continue;
        }
        let variables = [("OCHRE_DEVICES", name), ("OCHRE_LOG", "info"), ("OCHRE_CACHE", "off")];
        let probe = Probe::Devices { library: library.to_owned() };
        let outcome = probe.run(&variables.map(|(name, value)| (name, value.as_ref())));
        let vendor = match kind {
            AgentKind::Amd => Some(&AMD),
            AgentKind::Nvidia => Some(&NVIDIA),
            AgentKind::Cpu => None,
        };
        report.add(name, to_findings(vendor, &outcome));
    }
}

fn to_findings(vendor: Option<&Vendor>, outcome: &Outcome<Progress>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut device = "the driver";
    for step in &outcome.answers {
        match step {
            Progress::Found(name) => device = name,
            Progress::Passed => {
                findings.push(Finding::ok(format!("{device}: transfers and a kernel give right results")))
            }
            Progress::Failed(reason) => findings.push(Finding::failed(format!("{device}: {reason}")).remedy(
                "If nothing above explains it, `OCHRE_LOG=error ochre run -- PROGRAM` gives the reason.",
            )),
        }
    }
    findings.extend(outcome.failure.iter().map(|failure| {
        Finding::failed(format!("{device}: {failure}"))
            .remedy("OCHRE_DEVICES can leave this kind of device out.")
    }));
    if let Some(vendor) = vendor {
        // The library logs why it leaves out a driver or a GPU. Only those messages start as in "AMD GPU 0" or
        // "no AMD GPU".
        let subject = format!("{} GPU", vendor.name);
        let messages =
            outcome.log.lines().filter_map(|line| Some(line.strip_prefix("ochre[")?.split_once(": ")?.1));
        let reasons = messages.filter(|message| message.trim_start_matches("no ").starts_with(&subject));
        findings.extend(reasons.map(|reason| vendor.explain(reason, vendor.has_gpu())));
    }
    if findings.is_empty() {
        findings.push(Finding::note("the driver lists no device"));
    }
    findings
}

impl Vendor {
    fn explain(&self, reason: &str, has_gpu: bool) -> Finding {
        let (words, remedy) = self.no_driver;
        if reason.contains(words) && !has_gpu {
            return Finding::note(format!("{reason}\nNone is on the PCI bus, so there is nothing to mend."));
        }
        let mut remedies = [(words, remedy)].into_iter().chain(self.remedies.iter().copied());
        let (_, remedy) = remedies.find(|(words, _)| reason.contains(words)).unwrap_or_default();
        Finding::warning(reason).remedy(remedy)
    }

    /// Whether the PCI bus has a display controller or an accelerator from this vendor.
    fn has_gpu(&self) -> bool {
        fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(|device| {
            let read = |name| fs::read_to_string(device.path().join(name)).unwrap_or_default();
            read("vendor").trim() == self.pci_id
                && ["0x03", "0x12"].iter().any(|class| read("class").starts_with(class))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::report::Status;

    #[test]
    fn a_missing_driver_matters_only_with_its_gpu() {
        let reason = "no NVIDIA GPU: cannot load the driver: libcuda.so.1: cannot open shared object file";
        let [without, with] = [false, true].map(|has_gpu| NVIDIA.explain(reason, has_gpu));
        assert_eq!((without.status, with.status), (Status::Note, Status::Warning));
        assert!(with.remedy.unwrap().contains("libcuda1"));
    }

    #[test]
    fn the_oldest_nvidia_driver_is_named() {
        let reason = "no NVIDIA GPU: cannot load the driver: undefined symbol: cuStreamWriteValue64_v2";
        assert!(NVIDIA.explain(reason, true).remedy.unwrap().contains("version 515"));
    }

    #[test]
    fn a_crash_is_blamed_on_the_device_under_test() {
        let answers = vec![Progress::Found("A".into()), Progress::Passed, Progress::Found("B".into())];
        let findings =
            to_findings(None, &Outcome { answers, log: String::new(), failure: Some("it crashed".into()) });
        let json = serde_json::to_value(findings).unwrap();
        assert_eq!(
            [&json[0]["status"], &json[1]["status"], &json[1]["message"]],
            ["ok", "failed", "B: it crashed"]
        );
    }
}
