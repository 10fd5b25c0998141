/* Ochre's interface for profilers and tracers. docs/tools.md is its manual. */

#ifndef OCHRE_TOOL_H
#define OCHRE_TOOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The topics of records. A tool's wishes are any of these, and OCHRE_SERIAL. */
#define OCHRE_CALL 0x1u     /* An OpenCL call. */
#define OCHRE_KERNEL 0x2u   /* A kernel's launch. */
#define OCHRE_TRANSFER 0x4u /* A read, write, copy or fill. */
#define OCHRE_OTHER 0x8u    /* Any other command, a piece of a transfer, or the making of a kernel's code. */
#define OCHRE_SERIAL 0x100u /* A wish that no two kernels of a device run at once. */

/* The parts of the machine that carry out commands. */
#define OCHRE_HOST 0u   /* A thread of the host. */
#define OCHRE_RING 1u   /* One of the device's hardware queues. */
#define OCHRE_ENGINE 2u /* One of its copy engines. */

/* UTF-8 with no final NUL. It may be empty, and lasts until the callback returns. */
typedef struct ochre_text {
    const char *data;
    size_t size;
} ochre_text;

/* The beginning or the end of a call or a command. Later releases may add fields at the end. */
typedef struct ochre_record {
    size_t size;       /* Of this structure. */
    uint32_t topic;    /* One of the topics. */
    uint32_t ends;     /* 0 at the beginning, 1 at the end. */
    uint64_t id;       /* The same in both, never 0, and never reused in this process. */
    uint64_t cause;    /* The ID of the call that it began in, or 0. */
    uint64_t started;  /* Nanoseconds of CLOCK_MONOTONIC. At a command's beginning: when it was enqueued. */
    uint64_t ended;    /* Only at the end. */
    uint64_t queue;    /* A command's queue, from 1 in the order of creation; 0 is Ochre's own. */
    uint64_t bytes;    /* What a transfer moves. */
    int32_t status;    /* At the end: a call's error code, or a command's final status. */
    uint16_t unit;     /* At a command's end: where it ran, */
    uint16_t number;   /* and on which ring or engine. */
    ochre_text name;   /* Of the call or the kernel, or a word such as "read". */
    ochre_text device; /* A command's device. */
    ochre_text path;   /* "plain", "direct", "pinned", "staged" or "delegated", or a launch's variant. */
    ochre_text reason; /* Why that path or a refusal; a build's kernels; a launch's sizes. */
} ochre_record;

/* Runs on any thread, on several at once. It must be brief, and must not call OpenCL. */
typedef void (*ochre_callback)(const ochre_record *record, void *data);

/* The functions return OpenCL's error codes. Later releases may add more at the end. */
typedef struct ochre_tools {
    size_t size; /* Of this structure. */

    /* Starts a tool, which hears of all that begins from now on. */
    int32_t (*start)(uint32_t wishes, ochre_callback callback, void *data, uint64_t *tool);

    /* Waits until all that began for a tool has ended. The callback is then never called again. */
    int32_t (*stop)(uint64_t tool);
} ochre_tools;

/* The type of clGetToolsOCHRE, which clGetExtensionFunctionAddressForPlatform finds. */
typedef const ochre_tools *(*clGetToolsOCHRE_fn)(void);

/* A library that OCHRE_TOOLS names defines this. It is called once, and must not call OpenCL. */
void ochre_tool_load(const ochre_tools *tools);

#ifdef __cplusplus
}
#endif

#endif
