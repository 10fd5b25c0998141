//! Samplers.

use ochre_runtime::{self as runtime, AddressingMode, FilterMode};
use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::error::{Result, creating, reject};
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};

pub struct Sampler {
    pub context: Ref<Context>,
    pub runtime: runtime::Sampler,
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

/// Each OpenCL constant of one setting, with its meaning.
type Constants<T> = [(cl_uint, T)];

const BOOLEANS: &Constants<bool> = &[(CL_FALSE, false), (CL_TRUE, true)];
const ADDRESSING_MODES: &Constants<AddressingMode> = &[
    (CL_ADDRESS_NONE, AddressingMode::None),
    (CL_ADDRESS_CLAMP_TO_EDGE, AddressingMode::ClampToEdge),
    (CL_ADDRESS_CLAMP, AddressingMode::Clamp),
    (CL_ADDRESS_REPEAT, AddressingMode::Repeat),
    (CL_ADDRESS_MIRRORED_REPEAT, AddressingMode::MirroredRepeat),
];
const FILTER_MODES: &Constants<FilterMode> =
    &[(CL_FILTER_NEAREST, FilterMode::Nearest), (CL_FILTER_LINEAR, FilterMode::Linear)];

fn decode<T: Copy>(constants: &Constants<T>, value: u64, expected: &str) -> Result<T> {
    match constants.iter().find(|&&(constant, _)| u64::from(constant) == value) {
        Some(&(_, meaning)) => Ok(meaning),
        None => reject!(CL_INVALID_VALUE, "{value:#x} is not {expected}"),
    }
}

fn encode<T: PartialEq>(constants: &Constants<T>, value: T) -> cl_uint {
    constants.iter().find(|(_, meaning)| *meaning == value).map_or(0, |&(constant, _)| constant)
}

fn publish(
    context: &Ref<Context>,
    [normalized, addressing, filter]: [u64; 3],
    properties: &[cl_sampler_properties],
) -> Result<cl_sampler> {
    let runtime = runtime::Sampler {
        normalized_coordinates: decode(BOOLEANS, normalized, "CL_TRUE or CL_FALSE")?,
        addressing: decode(ADDRESSING_MODES, addressing, "an addressing mode")?,
        filter: decode(FILTER_MODES, filter, "a filter mode")?,
    };
    Ok(Object::publish(Sampler { runtime, context: context.clone(), properties: properties.into() }))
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

    fn query(sampler: &Ref<Self>, name: cl_sampler_info, out: InfoOut) -> Result<()> {
        match name {
            CL_SAMPLER_REFERENCE_COUNT => out.put::<cl_uint>(sampler.references()),
            CL_SAMPLER_CONTEXT => out.put::<cl_context>(sampler.context.handle()),
            CL_SAMPLER_NORMALIZED_COORDS => out.flag(sampler.runtime.normalized_coordinates),
            CL_SAMPLER_ADDRESSING_MODE => {
                out.put::<cl_addressing_mode>(encode(ADDRESSING_MODES, sampler.runtime.addressing))
            }
            CL_SAMPLER_FILTER_MODE => out.put::<cl_filter_mode>(encode(FILTER_MODES, sampler.runtime.filter)),
            CL_SAMPLER_PROPERTIES => out.list::<cl_sampler_properties>(&sampler.properties),
            _ => info::unknown(name),
        }
    }
}
