/* A program for test_trace.py. Its argument says how it ends: "finish", "exit", "crash" or "fork". */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    const char *ending = count > 1 ? arguments[1] : "finish";
    const char *source = "kernel void gr\u00f6\u00dfer(global uint *p) { p[get_global_id(0)] += 1; }";
    static cl_uint values[1 << 18];
    size_t items = 1 << 18;

    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    if (!strcmp(ending, "fork") && fork() > 0) {
        wait(NULL);
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    clCreateKernel(program, "a \"quoted\"\\name\n</script>", NULL);
    cl_kernel kernel = clCreateKernel(program, "gr\u00f6\u00dfer", NULL);
    cl_mem buffer = clCreateBuffer(context, 0, sizeof values, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);

    clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof values, values, 0, NULL, NULL);
    for (int launch = 0; launch < 50; launch++) {
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    }
    if (!strcmp(ending, "exit")) {
        cl_event never = clCreateUserEvent(context, NULL);
        clEnqueueMarkerWithWaitList(queue, 1, &never, NULL);
        exit(3);
    }
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
    if (!strcmp(ending, "crash")) {
        raise(SIGKILL);
    }
    return values[items - 1] != 50;
}
