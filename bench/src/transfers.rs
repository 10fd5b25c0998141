//! Transfers from and to ordinary memory.

use crate::cl::Device;
use crate::{Result, is_selected, measure, time};

/// Each size's name, its bytes, and how often it is timed.
const SIZES: [(&str, usize, usize); 7] = [
    ("4 B", 4, 501),
    ("4 KiB", 4 << 10, 501),
    ("64 KiB", 64 << 10, 301),
    ("1 MiB", 1 << 20, 101),
    ("16 MiB", 16 << 20, 21),
    ("256 MiB", 256 << 20, 7),
    ("1 GiB", 1 << 30, 3),
];

pub fn run(device: &Device) -> Result<()> {
    let largest = device.largest_buffer()?;
    for (label, len, runs) in SIZES.into_iter().filter(|&(label, ..)| is_selected(label)) {
        if len > largest {
            eprintln!("skipped {label}: the device's largest buffer has {largest} bytes");
            continue;
        }
        let mut sent: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(len / 251 + 1);
        sent.truncate(len);
        let mut received = vec![1; len];
        let (first, second) = (device.buffer_of(&received)?, device.buffer_of(&received)?);
        measure(&format!("write {label}"), runs, || {
            sent[len / 2] = sent[len / 2].wrapping_add(1);
            time(|| device.write(&first, &sent).map(drop))
        })?;
        if len == 256 << 20 {
            measure(&format!("write {label}, the enqueue alone"), runs, || device.write(&first, &sent))?;
        }
        measure(&format!("copy {label}"), runs, || time(|| device.copy(&first, &second, len)))?;
        measure(&format!("read {label}"), runs, || time(|| device.read(&second, &mut received)))?;
        if received != sent {
            return Err(format!("{label} came back changed").into());
        }
    }
    Ok(())
}
