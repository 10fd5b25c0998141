//! Samplers.

use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::error::{Result, creating, reject, require};
use crate::info::{self, Answer, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};

pub struct Sampler {
    pub context: Ref<Context>,
    normalized: bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    properties: Vec<cl_sampler_properties>,
}

impl Kind for Sampler {
    const NAME: &str = "cl_sampler";
    const INVALID: cl_int = CL_INVALID_SAMPLER;
}

impl Counted for Sampler {
    const RETAIN: &str = "clRetainSampler";
    const RELEASE: &str = "clReleaseSampler";
}

impl Sampler {
    /// The sampler as OpenCL C's `CLK_*` flags, whose modes are in the order of the API's.
    pub fn flags(&self) -> u32 {
        u32::from(self.normalized)
            | (self.addressing - CL_ADDRESS_NONE) << 1
            | 0x10 << (self.filter - CL_FILTER_NEAREST)
    }
}

fn publish(
    context: &Ref<Context>,
    [normalized, addressing, filter]: [u64; 3],
    properties: &[cl_sampler_properties],
) -> Result<cl_sampler> {
    let check = |what: &str, value: u64, first: cl_uint, last: cl_uint| {
        require!((first.into()..=last.into()).contains(&value), CL_INVALID_VALUE, "{value:#x} is not {what}");
        Ok(value as cl_uint)
    };
    Ok(Object::publish(Sampler {
        context: context.clone(),
        normalized: check("CL_TRUE or CL_FALSE", normalized, CL_FALSE, CL_TRUE)? == CL_TRUE,
        addressing: check("an addressing mode", addressing, CL_ADDRESS_NONE, CL_ADDRESS_MIRRORED_REPEAT)?,
        filter: check("a filter mode", filter, CL_FILTER_NEAREST, CL_FILTER_LINEAR)?,
        properties: properties.into(),
    }))
}

pub extern "C" fn create(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    code: Out<cl_int>,
) -> cl_sampler {
    let modes = [normalized, addressing, filter].map(u64::from);
    creating("clCreateSampler", code, || publish(&*context.get()?, modes, &[]))
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_sampler_properties>,
    code: Out<cl_int>,
) -> cl_sampler {
    creating("clCreateSamplerWithProperties", code, || {
        let context = context.get()?;
        let mut modes = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST].map(u64::from);
        for &[name, value] in properties.pairs(CL_INVALID_VALUE)? {
            match name.try_into() {
                Ok(CL_SAMPLER_NORMALIZED_COORDS) => modes[0] = value,
                Ok(CL_SAMPLER_ADDRESSING_MODE) => modes[1] = value,
                Ok(CL_SAMPLER_FILTER_MODE) => modes[2] = value,
                _ => reject!(CL_INVALID_VALUE, "{name:#x} is not a sampler property"),
            }
        }
        publish(&context, modes, properties.as_slice())
    })
}

impl Query for Sampler {
    const QUERY: &str = "clGetSamplerInfo";

    fn query(sampler: &Ref<Self>, name: cl_sampler_info, out: Answer) -> Result<()> {
        match name {
            CL_SAMPLER_REFERENCE_COUNT => out.put::<cl_uint>(sampler.references()),
            CL_SAMPLER_CONTEXT => out.put::<cl_context>(sampler.context.handle()),
            CL_SAMPLER_NORMALIZED_COORDS => out.flag(sampler.normalized),
            CL_SAMPLER_ADDRESSING_MODE => out.put::<cl_addressing_mode>(sampler.addressing),
            CL_SAMPLER_FILTER_MODE => out.put::<cl_filter_mode>(sampler.filter),
            CL_SAMPLER_PROPERTIES => out.list::<cl_sampler_properties>(&sampler.properties),
            _ => info::unknown(name),
        }
    }
}
