// Every program is compiled after this, and after clang's own header.

#pragma clang system_header

// Every device computes with halves, and the vendors' compilers ask for no pragma.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Clang does not know these extensions. A `begin` registers one, so that a program can enable it without a
// warning.
#pragma OPENCL EXTENSION cl_intel_required_subgroup_size : begin
#ifdef cl_nv_pragma_unroll
#pragma OPENCL EXTENSION cl_nv_compiler_options : begin
#pragma OPENCL EXTENSION cl_nv_device_attribute_query : begin
#pragma OPENCL EXTENSION cl_nv_pragma_unroll : begin
#endif

#ifdef __OCHRE_LAX__
// This allows `register` and `auto`.
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
#endif
