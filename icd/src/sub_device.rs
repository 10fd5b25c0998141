//! Sub-devices, which only the CPU has.

use std::ptr;
use std::sync::Arc;

use ochre_runtime::{self as runtime, AffinityDomain, Partition, process};
use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::device::Device;
use crate::error::{Result, entry, reject, require};
use crate::info::InfoOut;
use crate::object::{Handle, Object, Ref};

/// What a sub-device has that a root device lacks.
pub struct SubDevice {
    pub runtime: Arc<runtime::Device>,
    pub parent: Ref<Device>,
    /// The [`process::generation`] that made it.
    pub generation: u32,
    /// `CL_DEVICE_PARTITION_TYPE`.
    properties: Vec<cl_device_partition_property>,
}

pub const DEVICE_QUERIES: [cl_device_info; 5] = [
    CL_DEVICE_PARENT_DEVICE,
    CL_DEVICE_PARTITION_MAX_SUB_DEVICES,
    CL_DEVICE_PARTITION_PROPERTIES,
    CL_DEVICE_PARTITION_AFFINITY_DOMAIN,
    CL_DEVICE_PARTITION_TYPE,
];

pub fn device_info(device: &Device, name: cl_device_info, out: InfoOut) -> Result<()> {
    let sub_device = device.sub_device.as_ref();
    match name {
        CL_DEVICE_PARENT_DEVICE => {
            out.put::<cl_device_id>(sub_device.map_or(ptr::null_mut(), |own| own.parent.handle()))
        }
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => out.put::<cl_uint>(max_parts(device)),
        CL_DEVICE_PARTITION_PROPERTIES if max_parts(device) == 0 => {
            out.put::<cl_device_partition_property>(0)
        }
        CL_DEVICE_PARTITION_PROPERTIES => {
            let all = [
                CL_DEVICE_PARTITION_EQUALLY,
                CL_DEVICE_PARTITION_BY_COUNTS,
                CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
            ];
            out.list::<cl_device_partition_property>(&all[..if domains(device).is_empty() { 2 } else { 3 }])
        }
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => {
            let with =
                |bits, domain| bits | raw_domain(domain) | CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;
            out.put::<cl_device_affinity_domain>(domains(device).into_iter().fold(0, with))
        }
        _ => out.list::<cl_device_partition_property>(sub_device.map_or(&[], |own| &own.properties)),
    }
}

fn max_parts(device: &Device) -> cl_uint {
    let units = device.properties().compute_units;
    if device.shares_host_memory() && units > 1 { units } else { 0 }
}

fn domains(device: &Device) -> Vec<AffinityDomain> {
    device.discovered().affinity_domains()
}

fn raw_domain(domain: AffinityDomain) -> cl_device_affinity_domain {
    match domain {
        AffinityDomain::Numa => CL_DEVICE_AFFINITY_DOMAIN_NUMA,
        AffinityDomain::Cache(level) => CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE >> (level - 1),
    }
}

/// What the properties ask for, and their form in `CL_DEVICE_PARTITION_TYPE`.
fn read(
    device: &Device,
    properties: &[cl_device_partition_property],
) -> Result<(Partition, Vec<cl_device_partition_property>)> {
    let units = max_parts(device) as cl_device_partition_property;
    require!(units > 0, CL_INVALID_VALUE, "the device cannot be partitioned");
    let counts = match *properties {
        [CL_DEVICE_PARTITION_EQUALLY, each] if each > 0 => {
            require!(
                each <= units,
                CL_INVALID_DEVICE_PARTITION_COUNT,
                "there are only {units} compute units"
            );
            require!(each < units, CL_DEVICE_PARTITION_FAILED, "one part would be the whole device");
            vec![each as u32; (units / each) as usize]
        }
        [CL_DEVICE_PARTITION_BY_COUNTS, ref counts @ ..] => {
            let fits = counts.iter().all(|count| (1..=units).contains(count))
                && (1..=units).contains(&counts.iter().sum());
            require!(
                fits,
                CL_INVALID_DEVICE_PARTITION_COUNT,
                "{counts:?} are not parts of {units} compute units"
            );
            counts.iter().map(|&count| count as u32).collect()
        }
        [scheme @ CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, asked] => {
            let is_asked = |&domain: &_| {
                [raw_domain(domain), CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE].contains(&(asked as _))
            };
            let Some(domain) = domains(device).into_iter().find(is_asked) else {
                reject!(CL_INVALID_VALUE, "the device's cores do not differ in the domain {asked:#x}")
            };
            return Ok((Partition::ByDomain(domain), vec![scheme, raw_domain(domain) as _, 0]));
        }
        _ => reject!(CL_INVALID_VALUE, "{properties:x?} is not a way to partition a device"),
    };
    // A list of counts has an end of its own.
    let ends = if properties[0] == CL_DEVICE_PARTITION_BY_COUNTS { 2 } else { 1 };
    Ok((Partition::ByCounts(counts), [properties, &[0, 0][..ends]].concat()))
}

pub unsafe extern "C" fn create(
    parent: Handle<Device>,
    properties: Properties<cl_device_partition_property>,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: Out<cl_uint>,
) -> cl_int {
    entry("clCreateSubDevices", || {
        let parent = parent.get()?;
        let (partition, properties) = read(&parent, properties.until_zero())?;
        let parts = parent.runtime()?.partition(&partition);
        let found = parts.len() as cl_uint;
        require!(found > 0, CL_DEVICE_PARTITION_FAILED, "the device cannot be partitioned that way");
        if !devices.is_null() {
            require!(capacity >= found, CL_INVALID_VALUE, "there are {found} sub-devices, not {capacity}");
            for (index, runtime) in parts.into_iter().enumerate() {
                let own = SubDevice {
                    runtime,
                    parent: parent.clone(),
                    generation: process::generation(),
                    properties: properties.clone(),
                };
                // SAFETY: the application gives an array of `capacity` items.
                unsafe { devices.add(index).write(Object::publish(parent.part(own))) };
            }
        }
        count.set(found);
        Ok(())
    })
}
