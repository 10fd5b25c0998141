//! Transfers from and to ordinary memory.

use crate::cl::Device;
use crate::{Result, measure, time};

const SIZES: [(&str, usize, usize); 4] =
    [("4 KiB", 4 << 10, 501), ("1 MiB", 1 << 20, 101), ("16 MiB", 16 << 20, 21), ("256 MiB", 256 << 20, 7)];

pub fn run(device: &Device) -> Result<()> {
    for (label, len, runs) in SIZES {
        let (first, second) = (device.buffer(len)?, device.buffer(len)?);
        let mut sent: Vec<u8> = (0..len).map(|index| (index % 251) as u8).collect();
        let mut received = vec![1; len];
        measure(&format!("write {label}"), runs, || {
            sent[len / 2] = sent[len / 2].wrapping_add(1);
            time(|| device.write(first, &sent).map(drop))
        })?;
        measure(&format!("write {label}, the enqueue alone"), runs, || device.write(first, &sent))?;
        measure(&format!("copy {label}"), runs, || time(|| device.copy(first, second, len)))?;
        measure(&format!("read {label}"), runs, || time(|| device.read(second, &mut received)))?;
        if received != sent {
            return Err(format!("{label} came back changed").into());
        }
    }
    Ok(())
}
