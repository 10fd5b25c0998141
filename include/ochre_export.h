/* cl_ochre_export_memory: descriptors for buffers and allocations. docs/sharing.md is its manual. */

#ifndef OCHRE_EXPORT_H
#define OCHRE_EXPORT_H

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A property of a new buffer, image or USM allocation. With the value CL_TRUE, the memory can be exported. */
#define CL_MEM_EXPORTABLE_OCHRE 0x10C00

/* Each gives a new descriptor, which the caller must close or import. Its type is
 * CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR. Get the functions from clGetExtensionFunctionAddressForPlatform.
 */
typedef cl_int(CL_API_CALL *clExportMemObjectOCHRE_fn)(cl_mem memory, int *descriptor);
typedef cl_int(CL_API_CALL *clExportAllocationOCHRE_fn)(cl_context context, const void *pointer,
                                                        int *descriptor);

#ifdef __cplusplus
}
#endif

#endif
