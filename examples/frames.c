// Two processes pass frames through one shared buffer. Semaphores order them, and nothing is copied.
//
//   cc -O2 -Iinclude examples/frames.c -o frames -lOpenCL
//   ochre run -- ./frames [FRAMES [PIXELS [PRODUCER'S DEVICE [CONSUMER'S DEVICE]]]]

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <ochre_export.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *SOURCE =
    "uint pixel(uint frame) { return frame * 2654435761u + get_global_id(0); }\n"
    "kernel void draw(global uint *p, uint frame) { p[get_global_id(0)] = pixel(frame); }\n"
    "kernel void check(global const uint *p, uint frame, global uint *wrong) {\n"
    "    if (p[get_global_id(0)] != pixel(frame)) atomic_inc(wrong);\n"
    "}\n";

// The descriptors that the producer sends: the buffer, "a frame is ready", and "the buffer is free".
enum { BUFFER, READY, FREE, DESCRIPTORS };

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int code;

static void require(cl_int result, const char *call) {
    if (result != CL_SUCCESS) {
        fprintf(stderr, "%s gives %d\n", call, result);
        exit(1);
    }
}

#define CHECK(call) require(call, #call)
#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))

static cl_kernel open_device(unsigned index, const char *kernel_name) {
    cl_device_id devices[64];
    cl_uint count;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 64, devices, &count));
    require(index < count ? CL_SUCCESS : CL_INVALID_DEVICE, "choosing the device");
    device = devices[index];
    CHECK((context = clCreateContext(NULL, 1, &device, NULL, NULL, &code), code));
    CHECK((queue = clCreateCommandQueueWithProperties(context, device, NULL, &code), code));
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &code);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, kernel_name, &code);
    CHECK(code);
    return kernel;
}

// Sends or receives the descriptors.
static void pass(int socket, int descriptors[DESCRIPTORS], int sends) {
    const size_t size = DESCRIPTORS * sizeof(int);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(DESCRIPTORS * sizeof(int))] = {0}, byte = 0;
    struct iovec data = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), descriptors, size);
    ssize_t passed = sends ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    require(passed == 1 ? CL_SUCCESS : CL_INVALID_VALUE, "passing the descriptors");
    memcpy(descriptors, CMSG_DATA(header), size);
}

// One process's turns with the buffer. No call but the last waits, so the queue runs well behind this loop.
static void take_turns(cl_kernel kernel, cl_mem buffer, cl_semaphore_khr mine, cl_semaphore_khr theirs,
                       cl_uint frames, size_t pixels) {
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    for (cl_uint frame = 0; frame < frames; frame++) {
        CHECK(clSetKernelArg(kernel, 1, sizeof frame, &frame));
        CHECK(EXTENSION(clEnqueueWaitSemaphoresKHR)(queue, 1, &mine, NULL, 0, NULL, NULL));
        CHECK(EXTENSION(clEnqueueAcquireExternalMemObjectsKHR)(queue, 1, &buffer, 0, NULL, NULL));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &pixels, NULL, 0, NULL, NULL));
        CHECK(EXTENSION(clEnqueueReleaseExternalMemObjectsKHR)(queue, 1, &buffer, 0, NULL, NULL));
        CHECK(EXTENSION(clEnqueueSignalSemaphoresKHR)(queue, 1, &theirs, NULL, 0, NULL, NULL));
    }
    CHECK(clFinish(queue));
}

// Makes a semaphore that is imported from a descriptor, or that can be exported if the descriptor is -1.
static cl_semaphore_khr make_semaphore(int descriptor) {
    cl_semaphore_properties_khr properties[6] = {CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR};
    properties[2] = descriptor < 0 ? CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR : CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR;
    properties[3] = descriptor < 0 ? CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR : descriptor;
    cl_semaphore_khr semaphore = EXTENSION(clCreateSemaphoreWithPropertiesKHR)(context, properties, &code);
    CHECK(code);
    return semaphore;
}

static void produce(int socket, unsigned index, cl_uint frames, size_t pixels) {
    cl_kernel draw = open_device(index, "draw");
    cl_mem_properties properties[] = {CL_MEM_EXPORTABLE_OCHRE, CL_TRUE, 0};
    cl_mem buffer = clCreateBufferWithProperties(context, properties, 0, 4 * pixels, NULL, &code);
    CHECK(code);
    int descriptors[DESCRIPTORS];
    CHECK(EXTENSION(clExportMemObjectOCHRE)(buffer, &descriptors[BUFFER]));
    cl_semaphore_khr semaphores[DESCRIPTORS];
    for (int which = READY; which <= FREE; which++) {
        semaphores[which] = make_semaphore(-1);
        CHECK(EXTENSION(clGetSemaphoreHandleForTypeKHR)(semaphores[which], device,
                                                        CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR, sizeof(int),
                                                        &descriptors[which], NULL));
    }
    pass(socket, descriptors, 1);
    // With these closed, a wait fails if the consumer dies.
    for (int which = 0; which < DESCRIPTORS; which++)
        close(descriptors[which]);
    CHECK(EXTENSION(clEnqueueSignalSemaphoresKHR)(queue, 1, &semaphores[FREE], NULL, 0, NULL, NULL));
    take_turns(draw, buffer, semaphores[FREE], semaphores[READY], frames, pixels);
}

static cl_uint consume(int socket, unsigned index, cl_uint frames, size_t pixels) {
    cl_kernel check = open_device(index, "check");
    int descriptors[DESCRIPTORS] = {0};
    pass(socket, descriptors, 0);
    cl_mem_properties properties[] = {CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, descriptors[BUFFER], 0};
    cl_mem buffer = clCreateBufferWithProperties(context, properties, 0, 4 * pixels, NULL, &code);
    CHECK(code);
    cl_uint wrong = 0;
    cl_mem count = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof wrong, &wrong, &code);
    CHECK(clSetKernelArg(check, 2, sizeof count, &count));
    take_turns(check, buffer, make_semaphore(descriptors[READY]), make_semaphore(descriptors[FREE]), frames,
               pixels);
    CHECK(clEnqueueReadBuffer(queue, count, CL_TRUE, 0, sizeof wrong, &wrong, 0, NULL, NULL));
    return wrong;
}

int main(int argc, char **argv) {
    unsigned numbers[4] = {10000, 65536, 0, 0};
    for (int at = 1; at < argc && at <= 4; at++)
        numbers[at - 1] = strtoul(argv[at], NULL, 10);
    int sockets[2], status;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return 1;
    // GPU drivers do not survive a fork, so it comes before any OpenCL call.
    if (fork() == 0) {
        close(sockets[1]);
        produce(sockets[0], numbers[2], numbers[0], numbers[1]);
        return 0;
    }
    close(sockets[0]);
    cl_uint wrong = consume(sockets[1], numbers[3], numbers[0], numbers[1]);
    printf("%u pixels are wrong in %u frames\n", wrong, numbers[0]);
    return wait(&status) < 0 || status != 0 || wrong != 0;
}
